/* Where a position lies in its table.
 *
 * White's king is the first man and Black's the last. A *placement* is the squares of all men but
 * Black's king, so one square_set says something about all 64 positions of a placement at once.
 * A symmetry brings White's king home: to the triangle a1-d1-d4, or with a pawn to files a to d.
 * A table is one byte for each side to move, placement and square of Black's king.
 */
#ifndef CHESS_LAYOUT_H
#define CHESS_LAYOUT_H

#include <stdbool.h>

#include "board.h"
#include "chess.h"

typedef struct {
    char men[CHESS_MAX_MEN + 1];
    int placed; /* the number of men but Black's king, which is also its place in `men` */
    bool pawn;
} layout;

enum { LAYOUTS = CHESS_ENDINGS + 3 };

/* The endings, and then the dead draws, which have no table. */
static const layout layouts[LAYOUTS] = {
    {"KQk", 2, false},  {"KRk", 2, false},  {"KPk", 2, true},
    {"KBBk", 3, false}, {"KBNk", 3, false}, {"KQrk", 3, false},
    {"Kk", 1, false},   {"KBk", 2, false},  {"KNk", 2, false},
};

static inline int placements(const layout *ending) {
    return (ending->pawn ? 32 : 10) << 6 * (ending->placed - 1);
}

/* The symmetry that brings White's king home. */
static inline int homeward(const layout *ending, int king) {
    int symmetry = king & 4 ? MIRROR_FILES : 0;
    if (ending->pawn) return symmetry;
    symmetry |= king & 32 ? MIRROR_RANKS : 0;
    king = image(king, symmetry);
    return symmetry | (king >> 3 > (king & 7) ? TRANSPOSE : 0);
}

/* The number of the placement's image, under a symmetry that brings White's king home. */
static inline int placement_of(const layout *ending, const uint8_t *squares, int symmetry) {
    int king = image(squares[0], symmetry), file = king & 7, rank = king >> 3;
    int placement = ending->pawn ? 4 * rank + file : file * (file + 1) / 2 + rank;
    for (int man = 1; man < ending->placed; man++)
        placement = placement << 6 | image(squares[man], symmetry);
    return placement;
}

static inline void squares_of(const layout *ending, int placement, uint8_t *squares) {
    static const uint8_t triangle[10] = {0, 1, 9, 2, 10, 18, 3, 11, 19, 27};
    for (int man = ending->placed - 1; man > 0; man--, placement >>= 6)
        squares[man] = placement & 63;
    squares[0] = (uint8_t)(ending->pawn ? 8 * (placement / 4) + placement % 4 : triangle[placement]);
}

static inline size_t entry(const layout *ending, int side, int placement, int black_king) {
    return ((size_t)side * (size_t)placements(ending) + (size_t)placement) * 64 + (size_t)black_king;
}

static inline square_set occupied(const layout *ending, const uint8_t *squares) {
    square_set set = 0;
    for (int man = 0; man < ending->placed; man++) set |= only(squares[man]);
    return set;
}

/* The squares of Black's king at which the placed `man` attacks `target`: none, if it is out of
 * line or another man is in the way, and otherwise all but those in between. */
square_set attacks_when(const layout *ending, const uint8_t *squares, int man, int target);

/* The squares of Black's king that make a legal position with `side` to move. */
square_set legal_when(const layout *ending, const uint8_t *squares, int side);

#endif
