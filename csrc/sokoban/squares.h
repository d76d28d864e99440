/* Sets of squares on a floor of at most 8x8, each held in the bits of one word. */
#ifndef SOKOBAN_SQUARES_H
#define SOKOBAN_SQUARES_H

#include <stdint.h>

typedef uint64_t squares; /* bit row * 8 + column */

enum { UP, DOWN, LEFT, RIGHT };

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

#endif
