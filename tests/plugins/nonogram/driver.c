/* Runs the solver and generator for the sanitizers, on heap buffers of exactly the stated sizes.
 *
 * Each line of input is a job, and gets one line of output:
 *     s HEIGHT WIDTH BUDGET SIZE BYTE...      status, solutions
 *     l CELLS SIZE BYTE...                    the settled line, or "-"
 *     g SEED FAMILY FAMILIES RECIPE...        the grid, with '/' after each row
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "nonogram.h"

static uint64_t number(void) {
    uint64_t value;
    if (scanf("%" SCNu64, &value) != 1) exit(2);
    return value;
}

static uint8_t *bytes(size_t *size) {
    uint8_t *data = malloc(*size = number());
    for (size_t i = 0; i < *size; i++) data[i] = (uint8_t)number();
    return data;
}

static void solve(void) {
    int height = (int)number(), width = (int)number();
    int64_t budget = (int64_t)number();
    size_t size;
    uint8_t *clues = bytes(&size);
    char *grids = malloc((size_t)(2 * height * (width + 1)));
    nonogram_report report;
    int status = nonogram_solve(height, width, clues, size, budget, &report, grids);
    printf("%d %d\n", status, report.solutions);
    free(clues);
    free(grids);
}

static void settle(void) {
    char text[201];
    if (scanf("%200s", text) != 1) exit(2);
    size_t size, length = strlen(text);
    char *cells = memcpy(malloc(length), text, length);
    uint8_t *clue = bytes(&size);
    if (nonogram_settle_line((int)length, clue, size, cells)) printf("%.*s\n", (int)length, cells);
    else puts("-");
    free(cells);
    free(clue);
}

static void generate(void) {
    uint64_t seed = number();
    uint32_t family = (uint32_t)number(), families = (uint32_t)number();
    int field[6];
    for (int i = 0; i < 6; i++) field[i] = (int)number();
    nonogram_recipe recipe = {field[0], field[1], field[2], field[3], field[4], field[5]};
    size_t size = (size_t)(recipe.side * (recipe.side + 1));
    char *grid = malloc(size);
    if (nonogram_generate(&recipe, seed, family, families, grid) == NONOGRAM_UNIQUE)
        for (size_t i = 0; i < size; i++) putchar(grid[i] == '\n' ? '/' : grid[i]);
    puts("");
    free(grid);
}

int main(void) {
    for (char job; scanf(" %c", &job) == 1;) {
        if (job == 's') solve();
        if (job == 'l') settle();
        if (job == 'g') generate();
    }
    return 0;
}
