/* A* over pushes, where a push costs the walk to the box plus one.
 *
 * The player's exact cell is part of a node: merging cells that are a walk apart, as solvers
 * that count only pushes do, would lose the count of moves.
 *
 * Whether this search finishes within its budget is part of the game's rules: it decides when a
 * lost level ends, and how many turns a level gets. So stored episodes depend on the order of its
 * nodes and on how it counts them and its steps. Those must not change, here or in what it calls.
 */
#ifndef SOKOBAN_A_STAR_H
#define SOKOBAN_A_STAR_H

#include "board.h"

/* Says whether a position, reached in so many moves, is on a shortest solution. */
typedef struct {
    bool (*is_on_the_way)(const void *context, const uint16_t *boxes, int player, int moves);
    const void *context;
} guide;

/* sok_a_star, entering only the positions that `by` allows. The answer is the same: a node on a
 * shortest solution has its parent on one too, so those nodes are taken in the same order. */
int sok_guided_a_star(const sok_board *board, const guide *by, const uint16_t *boxes, int player,
                      sok_budget *budget, char *moves);

#endif
