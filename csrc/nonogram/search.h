/* Beyond line logic: probe cells for contradictions, and branch only when none is left.
 *
 * Nothing here discards a solution that it has not recorded, so a search that ends with one
 * solution has proved it to be the only one.
 */
#ifndef NONOGRAM_SEARCH_H
#define NONOGRAM_SEARCH_H

#include <stdlib.h>

#include "board.h"

typedef struct {
    const Puzzle *puzzle;
    int64_t nodes_left;
    bool gave_up, no_memory;
    int found;
    Line solutions[2][MAX_SIDE];
    Board trials[2];        /* scratch: a board for each value of the cell being probed */
    Line harmless[MAX_SIDE]; /* scratch: the values that a probe has set with no contradiction */
} Search;

typedef struct {
    int row, column, value;
    int64_t gain;
} Branch;

static inline void start_search(Search *search, const Puzzle *puzzle, int64_t node_budget) {
    search->puzzle = puzzle;
    search->nodes_left = node_budget;
    search->gave_up = search->no_memory = false;
    search->found = 0;
}

static inline bool is_over(const Search *search) {
    return search->found == 2 || search->gave_up || search->no_memory;
}

static inline void record(Search *search, const Line *rows) {
    size_t size = (size_t)search->puzzle->count[ROWS] * sizeof(Line);
    if (search->found == 0 || (search->found == 1 && memcmp(search->solutions[0], rows, size)))
        memcpy(search->solutions[search->found++], rows, size);
}

/* Settle the board. False if nothing is left to find in it: it is contradictory, or it is complete
 * and now recorded. */
static inline bool stays_open(Search *search, Board *board) {
    if (settle_board(board, search->puzzle) == CONTRADICTION) return false;
    if (board->open_cells == 0) record(search, board->lines[ROWS]);
    return board->open_cells > 0;
}

/* One node: as stays_open, after giving a cell a value. Also false once the search is over. */
static inline bool assume(Search *search, Board *board, int row, int column, int value) {
    if (search->nodes_left <= 0) search->gave_up = true;
    if (is_over(search)) return false;
    search->nodes_left--;
    set_cell(board, row, column, value);
    return stays_open(search, board);
}

static inline bool try_value(Search *search, const Board *board, int row, int column, int value) {
    copy_board(&search->trials[value], board, search->puzzle);
    return assume(search, &search->trials[value], row, column, value);
}

/* Keep what follows from both values of a cell. */
static inline void keep_common(Search *search, Board *board) {
    for (int row = 0; row < search->puzzle->count[ROWS]; row++) {
        Line a = search->trials[EMPTY].lines[ROWS][row], b = search->trials[FILLED].lines[ROWS][row];
        Line common = {{a.may[EMPTY] | b.may[EMPTY], a.may[FILLED] | b.may[FILLED]}};
        if (open_in(common) == open_in(board->lines[ROWS][row])) continue;
        narrow_line(board, ROWS, row, common);
        board->stale[ROWS] |= bit(row);
    }
}

/* Try both values of an open cell. Returns as stays_open. */
static bool probe(Search *search, Board *board, int row, int column, Branch *best) {
    for (int value = FILLED; value >= EMPTY; value--)
        if (!try_value(search, board, row, column, value))
            return assume(search, board, row, column, !value);

    int64_t if_empty = board->open_cells - search->trials[EMPTY].open_cells;
    int64_t if_filled = board->open_cells - search->trials[FILLED].open_cells;
    if (if_empty * if_filled > best->gain)
        *best = (Branch){row, column, if_filled > if_empty, if_empty * if_filled};
    keep_common(search, board);
    return stays_open(search, board);
}

/* Probe until a whole pass teaches nothing, and choose the cell whose values both settle most. */
static bool probe_all(Search *search, Board *board, Branch *best) {
    int open_before;
    do {
        open_before = board->open_cells;
        *best = (Branch){0};
        for (int row = 0; row < search->puzzle->count[ROWS]; row++)
            for (word left = open_in(board->lines[ROWS][row]); left;
                 left &= (left - 1) & open_in(board->lines[ROWS][row]))
                if (!probe(search, board, row, lowest_bit(left), best)) return false;
    } while (board->open_cells < open_before);
    return true;
}

/* Record the solutions of a settled board with open cells, until there are two. Uses it up. */
static void explore(Search *search, Board *board) {
    Branch branch;
    while (probe_all(search, board, &branch)) {
        Board *child = malloc(sizeof *child); /* a branch can be as deep as there are cells */
        if (!child) {
            search->no_memory = true;
            return;
        }
        copy_board(child, board, search->puzzle);
        if (assume(search, child, branch.row, branch.column, branch.value)) explore(search, child);
        free(child);
        if (!assume(search, board, branch.row, branch.column, !branch.value)) return;
    }
}

/* Finish a board on which line logic has stalled, or is complete. */
static nonogram_status decide(Search *search, Board *board) {
    if (stays_open(search, board)) explore(search, board);
    if (search->found == 2) return NONOGRAM_SEVERAL;
    if (search->no_memory) return NONOGRAM_NO_MEMORY;
    if (search->gave_up) return NONOGRAM_UNDECIDED;
    return search->found ? NONOGRAM_UNIQUE : NONOGRAM_NO_SOLUTION;
}

#endif
