/* The table of sokoban.h: translates a board's cells to the squares of waves.h. */
#include <stdlib.h>

#include "board.h"
#include "waves.h"

struct sok_table {
    wave_table *waves;
    int origin; /* the board's cell for square 0 */
    int width, boxes;
};

static squares square_of(const sok_table *t, int cell) {
    int offset = cell - t->origin;
    return (squares)1 << (offset / t->width * 8 + offset % t->width);
}

static squares squares_of(const sok_table *t, const uint16_t *boxes) {
    squares set = 0;
    for (int i = 0; i < t->boxes; i++) set |= square_of(t, boxes[i]);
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
    sok_table *t = malloc(sizeof *t);
    if (!t) return SOK_NO_MEMORY;
    *t = (sok_table){sok_waves_new(), origin, board->width, board->targets};
    squares floor = 0, targets = 0;
    for (int cell = 0; cell < board->cells; cell++) {
        if (!board->wall[cell]) floor |= square_of(t, cell);
        if (board->target[cell]) targets |= square_of(t, cell);
    }
    int depth = t->waves ? sok_waves_fill(t->waves, floor, targets, MAX_DEPTH) : SOK_NO_MEMORY;
    int status = depth < 0 ? depth : depth == MAX_DEPTH ? SOK_UNKNOWN : 0;
    if (status) {
        sok_table_free(t);
        return status;
    }
    sok_waves_shrink(t->waves);
    *table = t;
    return 0;
}

void sok_table_free(sok_table *t) {
    if (t) sok_waves_free(t->waves);
    free(t);
}

uint64_t sok_table_bytes(const sok_table *t) { return sok_waves_bytes(t->waves); }

int sok_table_distance(const sok_table *t, const uint16_t *boxes, int player) {
    return sok_waves_distance(t->waves, squares_of(t, boxes), square_of(t, player));
}

int sok_table_solve(const sok_table *t, const uint16_t *box_cells, int player_cell, char *moves) {
    squares boxes = squares_of(t, box_cells), player = square_of(t, player_cell);
    int distance = sok_waves_distance(t->waves, boxes, player);
    for (int left = distance; left > 0; left--)
        *moves++ = LETTERS[sok_waves_advance(t->waves, &boxes, &player, left)];
    return distance;
}
