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
    double conflicts[2][MAX_SIDE]; /* for each line, one more than the contradictions met in it */
    Board trials[2];               /* a board for each value of the cell being probed */
    Line harmless[MAX_SIDE];       /* the values that this pass has set with no contradiction */
} Search;

typedef struct {
    int row, column, value;
    double promise;
} Branch;

static inline void start_search(Search *search, const Puzzle *puzzle, int64_t node_budget) {
    search->puzzle = puzzle;
    search->nodes_left = node_budget;
    search->gave_up = search->no_memory = false;
    search->found = 0;
    for (int axis = ROWS; axis <= COLUMNS; axis++)
        for (int i = 0; i < puzzle->count[axis]; i++) search->conflicts[axis][i] = 1;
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
    if (settle_board(board, search->puzzle) == CONTRADICTION) {
        search->conflicts[board->failed_axis][board->failed_line]++;
        return false;
    }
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

/* Both values of a cell stayed open. Keep what follows from both, and note what from either. */
static inline void learn_from_trials(Search *search, Board *board) {
    const Line *a = search->trials[EMPTY].lines[ROWS], *b = search->trials[FILLED].lines[ROWS];
    for (int row = 0; row < search->puzzle->count[ROWS]; row++) {
        Line common;
        for (int value = EMPTY; value <= FILLED; value++) {
            common.may[value] = a[row].may[value] | b[row].may[value];
            search->harmless[row].may[!value] |= ~(a[row].may[value] & b[row].may[value]);
        }
        if (open_in(common) == open_in(board->lines[ROWS][row])) continue;
        narrow_line(board, ROWS, row, common);
        board->stale[ROWS] |= bit(row);
    }
}

/* Try both values of an open cell. Returns as stays_open.
 *
 * The best cell to branch on settles much either way, and lies in lines that keep failing. The
 * second part holds the search to a puzzle's hard core, which can save a factor of a thousand. */
static bool probe(Search *search, Board *board, int row, int column, Branch *best) {
    for (int value = FILLED; value >= EMPTY; value--)
        if (!try_value(search, board, row, column, value))
            return assume(search, board, row, column, !value);

    int if_empty = board->open_cells - search->trials[EMPTY].open_cells;
    int if_filled = board->open_cells - search->trials[FILLED].open_cells;
    double conflicts = search->conflicts[ROWS][row] * search->conflicts[COLUMNS][column];
    double promise = conflicts * if_empty * if_filled;
    if (promise > best->promise) *best = (Branch){row, column, if_filled > if_empty, promise};
    learn_from_trials(search, board);
    return stays_open(search, board);
}

/* A row's open cells, less those amid open cells, which seldom teach anything, and those whose two
 * values have both followed from other probes, which cannot fail. The first open cell of a pass is
 * always among them, so there is always a cell to branch on. */
static inline word worth_probing(const Search *search, const Board *board, int row) {
    const Line *rows = board->lines[ROWS];
    word open = open_in(rows[row]), amid = 0;
    if (row > 0 && row + 1 < search->puzzle->count[ROWS])
        amid = open << 1 & open >> 1 & open_in(rows[row - 1]) & open_in(rows[row + 1]);
    return open & ~amid & ~open_in(search->harmless[row]);
}

/* Probe until a whole pass teaches nothing, and choose a cell to branch on. */
static bool probe_all(Search *search, Board *board, Branch *best) {
    int height = search->puzzle->count[ROWS], open_before;
    do {
        open_before = board->open_cells;
        *best = (Branch){0};
        memset(search->harmless, 0, (size_t)height * sizeof(Line));
        for (int row = 0; row < height; row++)
            for (word passed = 0, cells; (cells = worth_probing(search, board, row) & ~passed);) {
                int column = lowest_bit(cells);
                passed = first_bits(column + 1);
                if (!probe(search, board, row, column, best)) return false;
            }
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
