/* The solver over 128-bit words. */
#define NONOGRAM_WIDE
#include "solve.h"

nonogram_status nonogram_solve_wide(int height, int width, const uint8_t *clues, size_t size,
                                    int64_t node_budget, nonogram_report *report, char *grids) {
    return solve(height, width, clues, size, node_budget, report, grids);
}

int nonogram_settle_wide_line(int length, const uint8_t *clue, size_t size, char *cells) {
    return settle_text(length, clue, size, cells);
}
