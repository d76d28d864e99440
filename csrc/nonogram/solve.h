/* The two solving functions of nonogram.h, for one size of word and sides that fit in it. */
#ifndef NONOGRAM_SOLVE_H
#define NONOGRAM_SOLVE_H

#include "search.h"

static nonogram_status solve(int height, int width, const uint8_t *clues, size_t size,
                             int64_t node_budget, nonogram_report *report, char *grids) {
    Puzzle puzzle;
    Board board;
    Search search;
    if (!read_puzzle(&puzzle, height, width, clues, size)) return NONOGRAM_BAD_INPUT;
    clear_board(&board, &puzzle);
    int rounds = settle_board(&board, &puzzle);
    if (rounds == CONTRADICTION) return NONOGRAM_NO_SOLUTION;
    report->rounds = rounds;
    report->open_cells = board.open_cells;

    start_search(&search, &puzzle, node_budget);
    nonogram_status status = decide(&search, &board);
    for (int i = 0; i < search.found; i++) grids = write_grid(grids, search.solutions[i], &puzzle);
    if (search.gave_up && !search.found) write_grid(grids, board.lines[ROWS], &puzzle);
    report->solutions = search.found;
    report->nodes = node_budget - search.nodes_left;
    return status;
}

static int settle_text(int length, const uint8_t *blocks, size_t size, char *cells) {
    Clue clue;
    Line line = {{0, 0}};
    for (int cell = 0; cell < length; cell++) {
        if (cells[cell] != '#') line.may[EMPTY] |= bit(cell);
        if (cells[cell] != '.') line.may[FILLED] |= bit(cell);
    }
    if (!read_clue(&clue, length, &blocks, blocks + size)) return 0;
    if (!settle_line(&line, &clue, length)) return 0;
    for (int cell = 0; cell < length; cell++) cells[cell] = cell_text(line, cell);
    return 1;
}

/* The same two over wide words, from wide.c. */
nonogram_status nonogram_solve_wide(int height, int width, const uint8_t *clues, size_t size,
                                    int64_t node_budget, nonogram_report *report, char *grids);
int nonogram_settle_wide_line(int length, const uint8_t *clue, size_t size, char *cells);

#endif
