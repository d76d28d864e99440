/* The distance table, on a floor of at most 8x8 squares that is held in the bits of one word. */
#ifndef SOKOBAN_TABLE_H
#define SOKOBAN_TABLE_H

#include "board.h"

typedef uint64_t squares; /* bit row * 8 + column */

enum { UP, DOWN, LEFT, RIGHT, MAX_DEPTH = 1000 };

static inline squares shifted(squares set, int direction) {
    switch (direction) {
    case UP: return set >> 8;
    case DOWN: return set << 8;
    case LEFT: return (set >> 1) & 0x7f7f7f7f7f7f7f7fu;
    default: return (set << 1) & 0xfefefefefefefefeu;
    }
}

static inline squares around(squares set) {
    return shifted(set, UP) | shifted(set, DOWN) | shifted(set, LEFT) | shifted(set, RIGHT);
}

static inline squares lowest(squares set) { return set & (0 - set); }

/* The squares that a box can be pulled to in one move, in a room with no other box. */
static inline squares pulled_to(squares from, squares floor) {
    squares to = 0;
    for (int d = 0; d < 4; d++) to |= shifted(from, d) & floor & shifted(floor, d ^ 1);
    return to;
}

/* One way to place the boxes. It is all zero if no position with them is solvable. */
typedef struct {
    squares boxes;
    squares taken; /* walls, boxes, and the player's squares that have a distance */
    squares grips; /* where the player can pull some box from */
    uint32_t newest_wave;
} layout;

/* The player's squares at one distance from the goal, with the boxes in one layout.
 * Waves count from 1, so that 0 means none. */
typedef struct {
    squares players;
    uint32_t layout, older_wave;
} wave;

typedef struct {
    squares boxes, players;
} positions;

struct sok_table {
    const sok_board *board; /* NULL inside the generator */
    int origin;             /* the board's cell for square 0 */
    squares floor, live;
    int boxes, depth;
    layout *layouts; /* one for each set of live squares, by rank */
    wave *waves;     /* in order of distance, so they are the search's queue as well */
    uint32_t wave_count, wave_capacity;
    uint32_t first_wave[MAX_DEPTH + 2]; /* of each distance up to depth + 1 */
    uint32_t weight[64][64];            /* [k][square]: C(live squares below it, k + 1) */
};

/* The combinatorial number system: sets of one size are numbered from 0 with no gaps. */
static inline uint32_t rank(const sok_table *t, squares boxes, int count) {
    uint32_t sum = 0;
#pragma GCC unroll 4
    for (int k = 0; k < count; k++, boxes &= boxes - 1) sum += t->weight[k][__builtin_ctzll(boxes)];
    return sum;
}

/* Finds the positions up to `max_depth` moves from the goal. The table is zeroed or was filled
 * before. Returns 0, SOK_UNKNOWN if they are too many, or SOK_NO_MEMORY. */
int sok_table_fill(sok_table *table, squares floor, squares targets, int max_depth);

/* Makes the first of U, D, L and R that leads closer, from a position `distance` > 0 away. */
int sok_table_advance(const sok_table *table, squares *boxes, squares *player, int distance);

#endif
