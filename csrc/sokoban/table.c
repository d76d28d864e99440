/* Reading the distance table. */
#include "table.h"

#include <stdlib.h>

/* The wave that holds a position, or 0 if it is unsolvable. */
static uint32_t find_wave(const sok_table *t, squares boxes, squares player) {
    uint32_t index = boxes & ~t->live ? 0 : t->layouts[rank(t, boxes, t->boxes)].newest_wave;
    while (index && !(t->waves[index].players & player)) index = t->waves[index].older_wave;
    return index;
}

static int distance_of(const sok_table *t, squares boxes, squares player) {
    uint32_t index = find_wave(t, boxes, player);
    if (!index) return SOK_UNSOLVABLE;
    int low = 0, high = t->depth;
    while (low < high) {
        int middle = (low + high + 1) / 2;
        if (t->first_wave[middle] <= index) low = middle;
        else high = middle - 1;
    }
    return low;
}

int sok_table_advance(const sok_table *t, squares *boxes, squares *player, int distance) {
    for (int direction = UP;; direction++) {
        squares next = shifted(*player, direction) & t->floor, moved = *boxes;
        if (next & moved) {
            squares beyond = shifted(next, direction) & t->floor & ~moved;
            if (!beyond) continue;
            moved ^= next | beyond;
        }
        uint32_t index = next ? find_wave(t, moved, next) : 0;
        if (!index || index >= t->first_wave[distance]) continue;
        *boxes = moved;
        *player = next;
        return direction;
    }
}

static squares square_of(const sok_table *t, int cell) {
    int offset = cell - t->origin, width = t->board->width;
    return (squares)1 << (offset / width * 8 + offset % width);
}

static squares squares_of(const sok_table *t, const uint16_t *boxes) {
    squares set = 0;
    for (int i = 0; i < t->board->targets; i++) set |= square_of(t, boxes[i]);
    return set;
}

/* The top left cell of the rectangle round the floor, or -1 if that is larger than 8x8. */
static int find_origin(const sok_board *board) {
    int top = SOK_MAX_SIDE, left = SOK_MAX_SIDE, bottom = 0, right = 0;
    for (int cell = 0; cell < board->cells; cell++) {
        if (board->wall[cell]) continue;
        int row = cell / board->width, column = cell % board->width;
        if (row < top) top = row;
        if (column < left) left = column;
        if (column > right) right = column;
        bottom = row;
    }
    return bottom - top < 8 && right - left < 8 ? top * board->width + left : -1;
}

int sok_table_new(const sok_board *board, sok_table **table) {
    int origin = find_origin(board);
    if (origin < 0) return SOK_UNKNOWN;
    sok_table *t = calloc(1, sizeof *t);
    if (!t) return SOK_NO_MEMORY;
    t->board = board;
    t->origin = origin;
    squares floor = 0, targets = 0;
    for (int cell = 0; cell < board->cells; cell++) {
        if (!board->wall[cell]) floor |= square_of(t, cell);
        if (board->target[cell]) targets |= square_of(t, cell);
    }
    int status = sok_table_fill(t, floor, targets, MAX_DEPTH);
    if (!status && t->depth == MAX_DEPTH) status = SOK_UNKNOWN;
    if (status) sok_table_free(t);
    else *table = t;
    return status;
}

void sok_table_free(sok_table *t) {
    if (!t) return;
    free(t->layouts);
    free(t->waves);
    free(t);
}

int sok_table_distance(const sok_table *t, const uint16_t *boxes, int player) {
    return distance_of(t, squares_of(t, boxes), square_of(t, player));
}

int sok_table_solve(const sok_table *t, const uint16_t *box_cells, int player_cell, char *moves) {
    squares boxes = squares_of(t, box_cells), player = square_of(t, player_cell);
    int distance = distance_of(t, boxes, player);
    for (int left = distance; left > 0; left--)
        *moves++ = LETTERS[sok_table_advance(t, &boxes, &player, left)];
    return distance;
}
