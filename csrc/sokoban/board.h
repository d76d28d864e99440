/* What is known of a level before any box is placed. */
#ifndef SOKOBAN_BOARD_H
#define SOKOBAN_BOARD_H

#include <stdbool.h>

#include "sokoban.h"

enum { MAX_CELLS = SOK_MAX_SIDE * SOK_MAX_SIDE, FAR = UINT16_MAX };

/* Direction d ^ 1 is the opposite of d. */
#define LETTERS "UDLR"

struct sok_board {
    int width, cells;
    int step[4];
    int targets;
    bool wall[MAX_CELLS], target[MAX_CELLS];
    bool live[MAX_CELLS]; /* a lone box here can reach some target */
    uint16_t pushes[];    /* [cell * targets + t]: the fewest that take a lone box to target t */
};

/* Does the group of boxes that touches the one at `cell` hold one that is off target and can never
 * move? Adds the boxes that it looked at to `work`. */
bool sok_frozen(const sok_board *board, const bool *box_at, int cell, uint64_t *work);

#endif
