/* A floor of any shape with at most 128 squares, numbered so that a set of them fits two words. */
#ifndef SOKOBAN_FLOOR_H
#define SOKOBAN_FLOOR_H

#include "board.h"

/* A set of squares. The lower alignment saves padding in the records that hold one. */
__extension__ typedef unsigned __int128 area __attribute__((aligned(8)));

enum { NO_SQUARE = SOK_WIDE_SQUARES };

typedef struct {
    int squares, boxes;
    area all, targets, live;
    uint8_t square_of[MAX_CELLS];      /* NO_SQUARE for a wall */
    uint8_t next[NO_SQUARE + 1][4];    /* in each direction; NO_SQUARE leads to itself */
    area beside[sizeof(area)][256];    /* the neighbours of each value of each byte of an area */
} floor_map;

/* False if the floor has too many squares. */
bool sok_floor_init(floor_map *floor, const sok_board *board);

static inline area only(int square) { return (area)1 << square; }

static inline int first_square(area set) {
    return (uint64_t)set ? __builtin_ctzll((uint64_t)set) : 64 + __builtin_ctzll(set >> 64);
}

static inline area area_of(const floor_map *floor, const uint16_t *boxes) {
    area set = 0;
    for (int i = 0; i < floor->boxes; i++) set |= only(floor->square_of[boxes[i]]);
    return set;
}

/* The squares that are one step from some square of the set. */
static inline area neighbours(const floor_map *floor, area set) {
    area found = 0;
    for (int byte = 0; 8 * byte < floor->squares; byte++, set >>= 8)
        found |= floor->beside[byte][(uint8_t)set];
    return found;
}

#endif
