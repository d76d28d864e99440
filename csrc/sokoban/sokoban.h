/* Move-optimal Sokoban: distances, solutions, deadlocks and generated levels.
 *
 * A cell is row * width + column. A position is the player's cell and the cells of the boxes, as
 * many as the board has targets, all distinct and on floor. Moves are the letters U, D, L and R.
 * There are no globals, and boards and tables never change once made, so threads may share them.
 * Every answer depends on the arguments alone: it is the same on every machine.
 *
 * Each file uses only those to its right, through their headers:
 *
 *     two_ended -> flood -> floor -> board        floors of up to 128 squares
 *     two_ended -> a_star -> nodes, matching -> board        any board
 *     table, generate -> waves -> squares        floors within 8x8
 *     table, deadlock -> board
 */
#ifndef SOKOBAN_H
#define SOKOBAN_H

#include <stdint.h>

enum { SOK_MAX_SIDE = 50, SOK_MAX_MOVES = 20000, SOK_FRESH_SIDE = 10, SOK_WIDE_SQUARES = 128 };

/* What stands in place of a distance. UNKNOWN means that a budget ran out, and proves nothing. */
enum { SOK_UNSOLVABLE = -1, SOK_UNKNOWN = -2, SOK_NO_MEMORY = -3, SOK_STOPPED = -4 };

/* The deadlocks that need no search, plainest first. */
enum { SOK_NO_DEADLOCK = 0, SOK_CORNER = 1, SOK_DEAD_SQUARE = 2, SOK_FROZEN = 3 };

typedef struct sok_board sok_board;
typedef struct sok_table sok_table;
typedef struct sok_wide_table sok_wide_table;

/* What a search may spend. A node is a position just after a push. While the search runs, another
 * thread may read `nodes`, and may set `stop` to make it return SOK_STOPPED. */
typedef struct {
    uint32_t max_nodes;
    uint64_t max_bytes;
    volatile uint32_t nodes;
    volatile int stop;
} sok_budget;

/* `cells` holds width * height of the usual characters; boxes and the player count as floor.
 * NULL if a side is too long, the rim is not all wall, there is no target, or memory runs out. */
sok_board *sok_board_new(const char *cells, int width, int height);
void sok_board_free(sok_board *board);

int sok_deadlock(const sok_board *board, const uint16_t *boxes);

/* A*, for any board. Returns the fewest moves, and writes them to `moves`, which holds
 * SOK_MAX_MOVES. Time grows no faster than `max_nodes`. */
int sok_a_star(const sok_board *board, const uint16_t *boxes, int player, sok_budget *budget,
               char *moves);

/* Breadth-first search from the position and from the goal at once. Where it and A* both have an
 * answer, they give the very same moves. A `table` of this board, if not NULL, stands in for the
 * search from the goal. SOK_UNKNOWN at once if the floor has over SOK_WIDE_SQUARES squares. */
int sok_two_ended(const sok_board *board, const sok_wide_table *table, const uint16_t *boxes,
                  int player, sok_budget *budget, char *moves);

/* The distances of the positions nearest the goal: all up to the first distance that takes the
 * table past `max_nodes`. Returns 0 and sets `table`; or SOK_UNKNOWN if that needs more than
 * `max_bytes`, or the floor has over SOK_WIDE_SQUARES squares. */
int sok_wide_table_new(const sok_board *board, sok_budget *budget, sok_wide_table **table);
void sok_wide_table_free(sok_wide_table *table);
uint64_t sok_wide_table_bytes(const sok_wide_table *table);
/* SOK_UNKNOWN for a position that the table lacks, unless it holds every solvable one. */
int sok_wide_table_distance(const sok_wide_table *table, const uint16_t *boxes, int player);

/* The distance of every solvable position, in at most 70 MB. Returns 0 and sets `table`; or
 * SOK_UNKNOWN if the floor is over 8x8 or has too many positions. */
int sok_table_new(const sok_board *board, sok_table **table);
void sok_table_free(sok_table *table);
uint64_t sok_table_bytes(const sok_table *table);
int sok_table_distance(const sok_table *table, const uint16_t *boxes, int player);
int sok_table_solve(const sok_table *table, const uint16_t *boxes, int player, char *moves);

/* Writes a level of four boxes and exactly `length` optimal moves to `cells`, which holds
 * SOK_FRESH_SIDE squared. Returns 0, or SOK_UNKNOWN if `length` is not from 4 to 128. */
int sok_generate(uint64_t seed, int length, char *cells);

/* The same for a `size` from 6 to 10, walls included, 1 to 4 boxes and a length from 1 to 128.
 * Returns SOK_UNKNOWN if it has found none after searching about `work` groups of positions. */
int sok_generate_to_order(uint64_t seed, int size, int boxes, int length, int64_t work,
                          char *cells);

#endif
