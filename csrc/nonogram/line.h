/* Complete logic for one line, with no cache and no enumeration.
 *
 * A line gets one more cell, always empty, so that every block is followed by an empty cell.
 * Position p lies before cell p, and a set of positions is a word. A forward pass finds where each
 * block can start given the blocks before it, and a backward pass keeps the starts from which the
 * blocks after it fit too. What is left belongs to some whole placement, so a cell can take a value
 * exactly when one of those blocks or gaps covers it.
 */
#ifndef NONOGRAM_LINE_H
#define NONOGRAM_LINE_H

#include <stdbool.h>

#include "word.h"

#define MAX_BLOCKS ((MAX_SIDE + 1) / 2)

enum { EMPTY, FILLED };

typedef struct {
    word may[2]; /* the cells that may be EMPTY, and those that may be FILLED */
} Line;

typedef struct {
    const uint8_t *blocks;
    int count, longest;
} Clue;

static inline word open_in(Line line) { return line.may[EMPTY] & line.may[FILLED]; }

/* Read the clue at `*next` and step past it. False if it has no end or is too long for the line. */
static inline bool read_clue(Clue *clue, int length, const uint8_t **next, const uint8_t *end) {
    const uint8_t *block = *next;
    int needed = -1, longest = 0;
    for (; block < end && *block && needed <= length; block++) {
        needed += *block + 1;
        longest = *block > longest ? *block : longest;
    }
    if (block == end || needed > length) return false;
    *clue = (Clue){*next, (int)(block - *next), longest};
    *next = block + 1;
    return true;
}

/* The positions reached from `from` by passing over cells of `empty`. Adding a bit to a run of
 * ones carries to the run's end, and flips all that it passes. */
static inline word slide_up(word from, word empty) {
    return from | (((from & empty) + empty) ^ empty);
}

/* The same towards the line's start. No carry runs that way, so strides double instead. */
static inline word slide_down(word from, word empty, int length) {
    from |= empty & from >> 1, empty &= empty >> 1;
    from |= empty & from >> 2, empty &= empty >> 2;
    from |= empty & from >> 4, empty &= empty >> 4;
    from |= empty & from >> 8, empty &= empty >> 8;
    from |= empty & from >> 16, empty &= empty >> 16;
    if (length <= 30) return from;
    for (int stride = 32; stride <= MAX_SIDE + 1; stride *= 2)
        from |= empty & from >> stride, empty &= empty >> stride;
    return from;
}

/* Keep the values that some placement of the clue gives. False if there is no placement. */
static inline bool settle_line(Line *line, const Clue *clue, int length) {
    const word empty = line->may[EMPTY] | bit(length), end = bit(length + 1);
    word fits[MAX_SIDE + 1];   /* by block length: where such a block and its empty cell fit */
    word placed[MAX_SIDE + 1]; /* by block length: where one starts in a whole placement */
    word reached[MAX_BLOCKS + 1];

    fits[0] = empty;
    for (int size = 1; size <= clue->longest; size++) {
        fits[size] = line->may[FILLED] & fits[size - 1] >> 1;
        placed[size] = 0;
    }

    reached[0] = slide_up(1, empty);
    for (int i = 0; i < clue->count; i++) {
        int size = clue->blocks[i];
        reached[i + 1] = slide_up((reached[i] & fits[size]) << (size + 1), empty);
    }
    if (!(reached[clue->count] & end)) return false;

    word finishing = slide_down(end, empty, length);
    word gaps = reached[clue->count] & finishing >> 1;
    for (int i = clue->count - 1; i >= 0; i--) {
        int size = clue->blocks[i];
        word starts = reached[i] & fits[size] & finishing >> (size + 1);
        placed[size] |= starts;
        finishing = slide_down(starts, empty, length);
        gaps |= starts << size | (reached[i] & finishing >> 1);
    }

    word covered = 0, starts = 0;
    for (int size = clue->longest; size >= 1; size--) {
        starts |= placed[size];
        covered = covered << 1 | starts;
    }
    line->may[EMPTY] &= gaps;
    line->may[FILLED] = covered;
    return true;
}

static inline char cell_text(Line line, int cell) {
    return "!.#?"[(int)(line.may[EMPTY] >> cell & 1) + 2 * (int)(line.may[FILLED] >> cell & 1)];
}

#endif
