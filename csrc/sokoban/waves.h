/* The distance of every solvable position on a floor of at most 8x8, found from the goal backward.
 *
 * Which floors are refused as too large is part of the game's rules, for the reason in a_star.h.
 */
#ifndef SOKOBAN_WAVES_H
#define SOKOBAN_WAVES_H

#include "squares.h"

enum { MAX_DEPTH = 1000 };

typedef struct wave_table wave_table;

/* Where the boxes are, and some squares for the player. */
typedef struct {
    squares boxes, players;
} positions;

/* An empty table, or NULL if memory runs out. */
wave_table *sok_waves_new(void);
void sok_waves_free(wave_table *table);

/* Replaces what the table holds with the positions up to `max_depth` <= MAX_DEPTH moves from the
 * goal. Returns the greatest distance found; or SOK_UNKNOWN if the positions are too many, or
 * SOK_NO_MEMORY. The functions below need a table whose last fill succeeded. */
int sok_waves_fill(wave_table *table, squares floor, squares targets, int max_depth);

/* Gives back the room that a fill reserved and did not need, which is most of it. */
void sok_waves_shrink(wave_table *table);
uint64_t sok_waves_bytes(const wave_table *table);

/* SOK_UNSOLVABLE for a position that the table lacks. */
int sok_waves_distance(const wave_table *table, squares boxes, squares player);

/* Makes the first of U, D, L and R that leads closer, from a position `distance` > 0 away. */
int sok_waves_advance(const wave_table *table, squares *boxes, squares *player, int distance);

/* The positions at a distance that was found, as so many groups, in no promised order. */
uint32_t sok_waves_count(const wave_table *table, int distance);
positions sok_waves_at(const wave_table *table, int distance, uint32_t index);

#endif
