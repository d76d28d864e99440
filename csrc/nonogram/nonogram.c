/* The solver over 64-bit words, which hands larger grids to wide.c. */
#include "solve.h"

static bool is_side(int cells) { return cells >= 1 && cells <= NONOGRAM_MAX_SIDE; }

nonogram_status nonogram_solve(int height, int width, const uint8_t *clues, size_t size,
                               int64_t node_budget, nonogram_report *report, char *grids) {
    *report = (nonogram_report){0};
    if (!is_side(height) || !is_side(width)) return NONOGRAM_BAD_INPUT;
    if (height > NARROW_SIDE || width > NARROW_SIDE)
        return nonogram_solve_wide(height, width, clues, size, node_budget, report, grids);
    return solve(height, width, clues, size, node_budget, report, grids);
}

int nonogram_settle_line(int length, const uint8_t *clue, size_t size, char *cells) {
    if (!is_side(length)) return 0;
    if (length > NARROW_SIDE) return nonogram_settle_wide_line(length, clue, size, cells);
    return settle_text(length, clue, size, cells);
}
