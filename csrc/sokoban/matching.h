/* The fewest pushes that give every box a target of its own, if boxes never hindered each other.
 *
 * That bounds the moves from below, and one push lowers it by at most one, so A* may trust the
 * first path by which it takes a position from the queue.
 */
#ifndef SOKOBAN_MATCHING_H
#define SOKOBAN_MATCHING_H

#include "board.h"

/* With a price for each target, such that every box holds a target that is cheapest for it. */
typedef struct {
    int32_t price[MAX_CELLS];
    int16_t holder[MAX_CELLS]; /* the index of the box on each target, or -1 */
} matching;

/* Both return the pushes, or SOK_UNSOLVABLE, and add their steps to `work`. */
int sok_match_all(const sok_board *board, const uint16_t *boxes, matching *result, uint64_t *work);

/* `before` matched the same boxes, but for the one at index `moved`. */
int sok_match_again(const sok_board *board, const uint16_t *boxes, const matching *before,
                    int moved, uint64_t *work);

#endif
