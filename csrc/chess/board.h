/* Sets of squares, the men's moves, and the board's symmetries. */
#ifndef CHESS_BOARD_H
#define CHESS_BOARD_H

#include <stdint.h>

typedef uint64_t square_set;

enum { WHITE, BLACK };

static inline square_set only(int square) { return (square_set)1 << square; }
static inline int first_square(square_set set) { return __builtin_ctzll(set); }
static inline int colour_of(char man) { return man >= 'a' ? BLACK : WHITE; }
static inline char kind_of(char man) { return (char)(man & ~0x20); }
static inline char other_colour(char man) { return (char)(man ^ 0x20); }

/* All squares that a king reaches in one move from any square of the set. */
static inline square_set king_moves(square_set set) {
    square_set beside = (set << 1 & 0xfefefefefefefefe) | (set >> 1 & 0x7f7f7f7f7f7f7f7f);
    square_set row = set | beside;
    return beside | row << 8 | row >> 8;
}

/* Directions 0 to 3 are a rook's, 4 to 7 a bishop's, and 8 to 15 a knight's. */
enum { NORTH = 0, NORTH_EAST = 4, NORTH_WEST = 5, DIRECTIONS = 16, OFF_BOARD = -1 };

static inline int step(int square, int direction) {
    static const int8_t files[DIRECTIONS] = {0, 0, 1, -1, 1, -1, 1, -1, 1, -1, 1, -1, 2, -2, 2, -2};
    static const int8_t ranks[DIRECTIONS] = {1, -1, 0, 0, 1, 1, -1, -1, 2, 2, -2, -2, 1, 1, -1, -1};
    int file = (square & 7) + files[direction], rank = (square >> 3) + ranks[direction];
    return (file | rank) & ~7 ? OFF_BOARD : 8 * rank + file;
}

/* A man goes up to `range` steps in each direction from `first` to `last`. */
typedef struct {
    int first, last, range;
} gait;

/* Only White has a pawn in a table. */
static inline gait attacking_gait(char man) {
    switch (kind_of(man)) {
    case 'Q': return (gait){0, 7, 7};
    case 'R': return (gait){0, 3, 7};
    case 'B': return (gait){4, 7, 7};
    case 'N': return (gait){8, 15, 1};
    case 'P': return (gait){NORTH_EAST, NORTH_WEST, 1};
    default: return (gait){0, 7, 1};
    }
}

/* A symmetry is a sum of these, applied in this order. */
enum { MIRROR_FILES = 1, MIRROR_RANKS = 2, TRANSPOSE = 4 };

static inline int image(int square, int symmetry) {
    square ^= (symmetry & MIRROR_FILES ? 7 : 0) | (symmetry & MIRROR_RANKS ? 56 : 0);
    return symmetry & TRANSPOSE ? (square >> 3 | (square & 7) << 3) : square;
}

/* Exchanges the bits of `mask` with those `distance` above them. */
static inline square_set exchange(square_set set, square_set mask, int distance) {
    square_set differ = (set ^ set >> distance) & mask;
    return set ^ differ ^ differ << distance;
}

/* The squares whose images are in the set. */
static inline square_set originals(square_set set, int symmetry) {
    if (symmetry & TRANSPOSE) {
        set = exchange(set, 0x00000000f0f0f0f0, 28);
        set = exchange(set, 0x0000cccc0000cccc, 14);
        set = exchange(set, 0x00aa00aa00aa00aa, 7);
    }
    if (symmetry & MIRROR_RANKS) set = __builtin_bswap64(set);
    if (symmetry & MIRROR_FILES) {
        set = exchange(set, 0x0f0f0f0f0f0f0f0f, 4);
        set = exchange(set, 0x3333333333333333, 2);
        set = exchange(set, 0x5555555555555555, 1);
    }
    return set;
}

#endif
