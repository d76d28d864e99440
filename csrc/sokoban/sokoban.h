/* Move-optimal Sokoban: distances, solutions, deadlocks and fresh levels.
 *
 * A cell is row * width + column. A position is the player's cell and the cells of the boxes, as
 * many as the board has targets, all distinct and on floor. Moves are the letters U, D, L and R.
 * There are no globals, and boards and tables never change once made, so threads may share them.
 * Every answer depends on the arguments alone: it is the same on every machine.
 */
#ifndef SOKOBAN_H
#define SOKOBAN_H

#include <stdint.h>

enum { SOK_MAX_SIDE = 50, SOK_MAX_MOVES = 20000, SOK_FRESH_SIDE = 10 };

/* What stands in place of a distance. UNKNOWN means that a budget ran out, and proves nothing. */
enum { SOK_UNSOLVABLE = -1, SOK_UNKNOWN = -2, SOK_NO_MEMORY = -3 };

/* What a glance at the boxes can prove, plainest first. */
enum { SOK_NO_DEADLOCK = 0, SOK_CORNER = 1, SOK_DEAD_SQUARE = 2, SOK_FROZEN = 3 };

typedef struct sok_board sok_board;
typedef struct sok_table sok_table;

/* `cells` holds width * height of the usual characters; boxes and the player count as floor.
 * NULL if a side is too long, the rim is not all wall, there is no target, or memory runs out. */
sok_board *sok_board_new(const char *cells, int width, int height);
void sok_board_free(sok_board *board);

int sok_deadlock(const sok_board *board, const uint16_t *boxes);

/* A*. Returns the fewest moves, and writes them to `moves`, which holds SOK_MAX_MOVES.
 * Time grows no faster than `max_nodes`, whatever the board. */
int sok_search(const sok_board *board, const uint16_t *boxes, int player, uint32_t max_nodes,
               uint64_t max_bytes, char *moves);

/* The distance of every solvable position, in at most 70 MB. Returns 0 and sets `table`, which
 * must not outlive the board; SOK_UNKNOWN if the floor is over 8x8 or has too many positions. */
int sok_table_new(const sok_board *board, sok_table **table);
void sok_table_free(sok_table *table);
int sok_table_distance(const sok_table *table, const uint16_t *boxes, int player);
int sok_table_solve(const sok_table *table, const uint16_t *boxes, int player, char *moves);

/* Writes a level of four boxes and exactly `length` optimal moves to `cells`, which holds
 * SOK_FRESH_SIDE squared. Returns 0, or SOK_UNKNOWN if `length` is not from 4 to 128. */
int sok_generate(uint64_t seed, int length, char *cells);

#endif
