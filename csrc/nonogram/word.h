/* A line of cells as the bits of one word, the first cell lowest.
 *
 * line.h, board.h and search.h are written over `word` and compiled twice: as they are, and with
 * NONOGRAM_WIDE for grids too large for 64 bits, at about half the speed.
 */
#ifndef NONOGRAM_WORD_H
#define NONOGRAM_WORD_H

#include "nonogram.h"

/* A line needs two bits beyond its cells: see line.h. */
#define NARROW_SIDE 62

#ifdef NONOGRAM_WIDE

__extension__ typedef unsigned __int128 word;
#define MAX_SIDE NONOGRAM_MAX_SIDE

static inline int lowest_bit(word bits) {
    uint64_t low = (uint64_t)bits;
    return low ? __builtin_ctzll(low) : 64 + __builtin_ctzll((uint64_t)(bits >> 64));
}

#else

typedef uint64_t word;
#define MAX_SIDE NARROW_SIDE

static inline int lowest_bit(word bits) { return __builtin_ctzll(bits); }

#endif

static inline word bit(int index) { return (word)1 << index; }

static inline word first_bits(int count) { return bit(count) - 1; }

#endif
