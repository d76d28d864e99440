/* Seeded rejection: draw grids until one fits the recipe.
 *
 * Published results rest on the grids that this file draws, so its arithmetic must never change.
 * It is all on unsigned integers, and so the same on every platform.
 */
#include "search.h"

#define CORNER 5
#define MAX_DRAWS 1000000
#define MAX_FAMILIES 4096
/* Far more than any grid of the built-in recipes has been seen to need. So they are accepted for
 * what they are, and a better search would draw the same puzzles. */
#define NODE_BUDGET 100000000

/* SplitMix64's finaliser (Steele, Lea and Flood, 2014). */
static uint64_t mix(uint64_t bits) {
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

/* 64 cells, each filled with a chance of density / 256. From the density's lowest binary digit up,
 * a 1 moves the chance halfway to one, and a 0 halfway to zero. */
static uint64_t draw_cells(uint64_t *stream, int density) {
    uint64_t cells = 0;
    for (int digit = 0; digit < 8; digit++) {
        uint64_t coins = mix(*stream += UINT64_C(0x9e3779b97f4a7c15));
        cells = density >> digit & 1 ? cells | coins : cells & coins;
    }
    return cells;
}

/* A grid's family is a hash of its top left corner, so only the corner is drawn again. */
static void draw_grid(Line *rows, const nonogram_recipe *recipe, uint64_t *stream, uint32_t family,
                      uint32_t families) {
    uint64_t corner;
    do corner = draw_cells(stream, recipe->density) & first_bits(CORNER * CORNER);
    while ((mix(corner) >> 32) * families >> 32 != family);

    word all = first_bits(recipe->side);
    for (int row = 0; row < recipe->side; row++, corner >>= CORNER) {
        word filled = draw_cells(stream, recipe->density) & all;
        if (row < CORNER) filled = (filled & ~first_bits(CORNER)) | (corner & first_bits(CORNER));
        rows[row] = (Line){{all & ~filled, filled}};
    }
}

/* Returns the end of what it wrote. */
static uint8_t *write_clue(uint8_t *clue, word filled) {
    while (filled) {
        filled >>= lowest_bit(filled);
        int size = lowest_bit(~filled);
        *clue++ = (uint8_t)size;
        filled >>= size;
    }
    *clue++ = 0;
    return clue;
}

static size_t write_clues(uint8_t *clues, const Line *rows, int side) {
    uint8_t *end = clues;
    for (int row = 0; row < side; row++) end = write_clue(end, rows[row].may[FILLED]);
    for (int column = 0; column < side; column++) {
        word filled = 0;
        for (int row = 0; row < side; row++) filled |= (rows[row].may[FILLED] >> column & 1) << row;
        end = write_clue(end, filled);
    }
    return (size_t)(end - clues);
}

static bool is_recipe(const nonogram_recipe *recipe) {
    /* At an extreme density, some families would almost never be drawn. */
    return recipe->side >= CORNER && recipe->side <= MAX_SIDE && recipe->density >= 64 &&
           recipe->density <= 192;
}

nonogram_status nonogram_generate(const nonogram_recipe *recipe, uint64_t seed, uint32_t family,
                                  uint32_t families, char *grid) {
    if (!is_recipe(recipe) || family >= families || families > MAX_FAMILIES)
        return NONOGRAM_BAD_INPUT;
    Line rows[MAX_SIDE];
    uint8_t clues[2 * MAX_SIDE * (MAX_BLOCKS + 1)];
    Puzzle puzzle;
    Board board;
    Search search;
    for (int draw = 0; draw < MAX_DRAWS; draw++) {
        draw_grid(rows, recipe, &seed, family, families);
        size_t size = write_clues(clues, rows, recipe->side);
        read_puzzle(&puzzle, recipe->side, recipe->side, clues, size);
        clear_board(&board, &puzzle);
        int rounds = settle_board(&board, &puzzle);
        if (rounds < recipe->min_rounds || rounds > recipe->max_rounds ||
            board.open_cells < recipe->min_open_cells || board.open_cells > recipe->max_open_cells)
            continue;

        start_search(&search, &puzzle, NODE_BUDGET);
        record(&search, rows);
        nonogram_status status = decide(&search, &board);
        if (status == NONOGRAM_UNIQUE) write_grid(grid, rows, &puzzle);
        if (status == NONOGRAM_UNIQUE || status == NONOGRAM_NO_MEMORY) return status;
    }
    return NONOGRAM_UNDECIDED;
}
