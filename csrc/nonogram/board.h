/* A grid in progress, and line logic over all of it. */
#ifndef NONOGRAM_BOARD_H
#define NONOGRAM_BOARD_H

#include <string.h>

#include "line.h"

enum { ROWS, COLUMNS };

typedef struct {
    int count[2]; /* of ROWS and of COLUMNS */
    Clue clues[2][MAX_SIDE];
} Puzzle;

/* Each cell is kept twice, in its row and in its column, so that any line is ready to settle. */
typedef struct {
    int open_cells;
    int failed_axis, failed_line; /* after a contradiction: the line with no placement */
    word stale[2];                /* the lines that changed since they were last settled */
    Line lines[2][MAX_SIDE];
} Board;

static inline bool read_puzzle(Puzzle *puzzle, int height, int width, const uint8_t *clues,
                               size_t size) {
    const uint8_t *end = clues + size;
    puzzle->count[ROWS] = height;
    puzzle->count[COLUMNS] = width;
    for (int axis = ROWS; axis <= COLUMNS; axis++)
        for (int i = 0; i < puzzle->count[axis]; i++)
            if (!read_clue(&puzzle->clues[axis][i], puzzle->count[!axis], &clues, end))
                return false;
    return clues == end;
}

static inline void clear_board(Board *board, const Puzzle *puzzle) {
    board->open_cells = puzzle->count[ROWS] * puzzle->count[COLUMNS];
    for (int axis = ROWS; axis <= COLUMNS; axis++) {
        word all = first_bits(puzzle->count[!axis]);
        board->stale[axis] = first_bits(puzzle->count[axis]);
        for (int i = 0; i < puzzle->count[axis]; i++) board->lines[axis][i] = (Line){{all, all}};
    }
}

static inline void copy_board(Board *to, const Board *from, const Puzzle *puzzle) {
    to->open_cells = from->open_cells;
    for (int axis = ROWS; axis <= COLUMNS; axis++) {
        to->stale[axis] = from->stale[axis];
        memcpy(to->lines[axis], from->lines[axis], (size_t)puzzle->count[axis] * sizeof(Line));
    }
}

/* Replace a line by one that knows more, and tell the lines that cross it. */
static inline void narrow_line(Board *board, int axis, int index, Line known) {
    word changed = open_in(board->lines[axis][index]) & ~open_in(known);
    board->lines[axis][index] = known;
    board->stale[!axis] |= changed;
    for (; changed; changed &= changed - 1) {
        int cell = lowest_bit(changed), ruled_out = (int)(known.may[EMPTY] >> cell & 1);
        board->lines[!axis][cell].may[ruled_out] &= ~bit(index);
        board->open_cells--;
    }
}

/* Give an open cell a value. */
static inline void set_cell(Board *board, int row, int column, int value) {
    Line known = board->lines[ROWS][row];
    known.may[!value] &= ~bit(column);
    narrow_line(board, ROWS, row, known);
    board->stale[ROWS] |= bit(row);
}

/* Skipping a line that is not stale gives the same as a full pass: settling it would do nothing. */
static inline bool settle_axis(Board *board, const Puzzle *puzzle, int axis) {
    for (word stale = board->stale[axis]; stale; stale &= stale - 1) {
        int index = lowest_bit(stale);
        Line line = board->lines[axis][index];
        if (!settle_line(&line, &puzzle->clues[axis][index], puzzle->count[!axis])) {
            board->failed_axis = axis;
            board->failed_line = index;
            return false;
        }
        narrow_line(board, axis, index, line);
    }
    board->stale[axis] = 0;
    return true;
}

#define CONTRADICTION (-1)

/* Apply line logic until it stalls. Returns the rounds that changed a cell, or CONTRADICTION. */
static int settle_board(Board *board, const Puzzle *puzzle) {
    int rounds = 0;
    while (board->stale[ROWS] | board->stale[COLUMNS]) {
        int open_before = board->open_cells;
        for (int axis = ROWS; axis <= COLUMNS; axis++)
            if (!settle_axis(board, puzzle, axis)) return CONTRADICTION;
        rounds += board->open_cells < open_before;
    }
    return rounds;
}

/* Returns the end of what it wrote. */
static inline char *write_grid(char *text, const Line *rows, const Puzzle *puzzle) {
    for (int row = 0, width = puzzle->count[COLUMNS]; row < puzzle->count[ROWS]; row++) {
        Line line = rows[row];
        for (int column = 0; column < width; column++) *text++ = cell_text(line, column);
        *text++ = '\n';
    }
    return text;
}

#endif
