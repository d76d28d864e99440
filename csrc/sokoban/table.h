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

/* One way to place the boxes. Layouts and waves count from 1, so that 0 means none. */
typedef struct {
    squares boxes;
    squares unseen; /* where the player could stand, and has no distance yet */
    squares grips;  /* where some box can be pulled from */
    uint32_t newest_wave;
} layout;

/* Squares of the player that are equally far from the goal, with the boxes in one layout. */
typedef struct {
    squares players;
    uint32_t layout, older_wave;
} wave;

struct sok_table {
    const sok_board *board; /* NULL inside the generator */
    int origin;             /* the board's cell for square 0 */
    squares floor;
    layout *layouts;
    wave *waves;     /* in order of distance, so they are the search's queue as well */
    uint32_t *slots; /* a hash set of layouts */
    uint32_t layout_count, layout_capacity, wave_count, wave_capacity;
    int slot_bits, depth;
    uint32_t first_wave[MAX_DEPTH + 2]; /* of each distance up to depth + 1 */
};

static inline uint32_t home_slot(squares boxes, int slot_bits) {
    return (uint32_t)(boxes * 0x9e3779b97f4a7c15u >> (64 - slot_bits));
}

/* Finds the positions up to `max_depth` moves from the goal, reusing the memory of a table that
 * is zeroed or was filled before. Returns 0, SOK_UNKNOWN if they are too many, or SOK_NO_MEMORY. */
int sok_table_fill(sok_table *table, squares floor, squares targets, int max_depth);

/* Makes the first of U, D, L and R that leads closer, from a position `distance` > 0 away. */
int sok_table_advance(const sok_table *table, squares *boxes, squares *player, int distance);

#endif
