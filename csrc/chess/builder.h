/* A table while it is being built.
 *
 * A *conversion* is a capture or a promotion, which leads into a smaller table. Every other move
 * is *quiet*. Until a position is settled, its byte holds the value of its best conversion.
 */
#ifndef CHESS_BUILDER_H
#define CHESS_BUILDER_H

#include "layout.h"

/* Each array has a set of squares of Black's king for each placement. */
typedef struct {
    square_set *unwon;    /* legal, and not known to be won */
    square_set *lost;     /* known to be lost */
    square_set *converts; /* has a conversion */
    square_set *safe;     /* can never be lost: stalemate, or a conversion that draws or wins */
} side_to_move;

typedef struct {
    const layout *ending;
    const chess_tables *smaller;
    uint8_t *table;
    side_to_move sides[2];
    int longest_conversion;
    int8_t next[DIRECTIONS][64]; /* step(), worked out once */
} builder;

/* Records each position's best conversion. */
void find_conversions(builder *build, int side, int placement);

/* Those of the `asked` positions in which `side` has a quiet move into `targets`. */
square_set reaching(const builder *build, int side, int placement, square_set asked,
                    const square_set *targets);

#endif
