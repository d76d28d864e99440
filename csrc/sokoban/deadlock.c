/* Proofs that a position is lost which need no search. */
#include <string.h>

#include "board.h"

static bool is_corner(const sok_board *board, int cell) {
    const bool *wall = board->wall + cell;
    return (wall[-1] || wall[1]) && (wall[-board->width] || wall[board->width]);
}

/* A push needs both neighbours on its axis to be clear, and is of use only toward a live one. */
static bool can_move(const sok_board *board, const bool *stuck, int cell) {
    for (int d = 0; d < 4; d += 2) {
        int a = cell + board->step[d], b = cell - board->step[d];
        bool blocked = board->wall[a] || board->wall[b] || stuck[a] || stuck[b];
        if (!blocked && (board->live[a] || board->live[b])) return true;
    }
    return false;
}

/* Suppose that the whole group is stuck, and release each box that could move even so. None of
 * those that remain can be the first of them to move, so none ever does. */
bool sok_frozen(const sok_board *board, const bool *box_at, int cell, uint64_t *work) {
    if (can_move(board, box_at, cell)) return false;
    bool stuck[MAX_CELLS];
    uint16_t group[MAX_CELLS];
    int size = 1;
    memset(stuck, 0, (size_t)board->cells);
    group[0] = (uint16_t)cell;
    stuck[cell] = true;
    for (int i = 0; i < size; i++)
        for (int d = 0; d < 4; d++) {
            int next = group[i] + board->step[d];
            if (!box_at[next] || stuck[next]) continue;
            stuck[next] = true;
            group[size++] = (uint16_t)next;
        }
    for (int before = 0; size != before;) {
        *work += (uint64_t)size;
        before = size;
        size = 0;
        for (int i = 0; i < before; i++)
            if (can_move(board, stuck, group[i])) stuck[group[i]] = false;
            else group[size++] = group[i];
    }
    for (int i = 0; i < size; i++)
        if (!board->target[group[i]]) return true;
    return false;
}

int sok_deadlock(const sok_board *board, const uint16_t *boxes) {
    bool box_at[MAX_CELLS] = {false}, dead = false;
    for (int i = 0; i < board->targets; i++) {
        if (!board->target[boxes[i]] && is_corner(board, boxes[i])) return SOK_CORNER;
        dead |= !board->live[boxes[i]];
        box_at[boxes[i]] = true;
    }
    if (dead) return SOK_DEAD_SQUARE;
    uint64_t work = 0;
    for (int i = 0; i < board->targets; i++)
        if (!board->target[boxes[i]] && sok_frozen(board, box_at, boxes[i], &work))
            return SOK_FROZEN;
    return SOK_NO_DEADLOCK;
}
