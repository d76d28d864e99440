/* Solve and generate black-and-white nonograms.
 *
 * There are no globals, so any number of threads may call at once. Results depend on the
 * arguments alone: limits count work, never time.
 *
 * A clue is its block lengths, a byte each, followed by a zero byte. A grid is text: '#' filled,
 * '.' empty, '?' open, with '\n' after each row and no terminator, so height * (width + 1) bytes.
 */
#ifndef NONOGRAM_H
#define NONOGRAM_H

#include <stddef.h>
#include <stdint.h>

/* From here to the matching mark, this file is also cffi's declarations. */
/* BEGIN API */

#define NONOGRAM_MAX_SIDE 100

typedef enum {
    NONOGRAM_NO_SOLUTION,
    NONOGRAM_UNIQUE,
    NONOGRAM_SEVERAL,
    NONOGRAM_UNDECIDED, /* the node budget ran out */
    NONOGRAM_BAD_INPUT,
    NONOGRAM_NO_MEMORY
} nonogram_status;

typedef struct {
    int rounds;     /* passes of line logic over rows, then columns, that changed a cell */
    int open_cells; /* left by line logic */
    int solutions;  /* found: 0, 1 or 2 */
    int64_t nodes;  /* spent; a node is one assumed cell and the line logic that follows from it */
} nonogram_report;

/* Find a solution, and prove or refute that it is the only one.
 *
 * `clues` holds the rows' clues and then the columns', in `size` bytes. `grids` has room for two
 * grids, and receives each solution found. If the budget runs out before the first, it receives
 * the cells that are certain so far: with a budget of 0, those that line logic gives. */
nonogram_status nonogram_solve(int height, int width, const uint8_t *clues, size_t size,
                               int64_t node_budget, nonogram_report *report, char *grids);

/* Settle each '?' among `length` cells on which all placements of the clue agree.
 * Returns 0, and changes nothing, if there is no placement or the input is bad. */
int nonogram_settle_line(int length, const uint8_t *clue, size_t size, char *cells);

typedef struct {
    int side;    /* 5 to 62 */
    int density; /* the chance that a cell is filled, in 256ths */
    int min_rounds, max_rounds;
    int min_open_cells, max_open_cells;
} nonogram_recipe;

/* Write the first grid of the seed's stream that fits the recipe and is its clues' only solution.
 * Returns NONOGRAM_UNIQUE, or NONOGRAM_UNDECIDED if a million grids gave none.
 *
 * All grids fall into `families` disjoint families, and only `family` is drawn from. So two calls
 * with the same `families` and another `family` never give the same grid, whatever their seeds. */
nonogram_status nonogram_generate(const nonogram_recipe *recipe, uint64_t seed, uint32_t family,
                                  uint32_t families, char *grid);

/* END API */

#endif
