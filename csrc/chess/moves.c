/* The moves of all 64 positions of a placement, made at once. */
#include <string.h>

#include "builder.h"

/* A pawn's step onto the last rank is a conversion. */
static gait quiet_gait(char man, int square) {
    if (man != 'P') return attacking_gait(man);
    return (gait){NORTH, NORTH, square < 16 ? 2 : square < 48 ? 1 : 0};
}

/* The king may leave home, and the position is then found under a symmetry. */
static square_set white_king_reaching(const builder *build, const uint8_t *squares,
                                      const square_set *targets) {
    uint8_t moved[CHESS_MAX_MEN];
    memcpy(moved, squares, sizeof moved);
    square_set found = 0;
    for (square_set steps = king_moves(only(squares[0])); steps; steps &= steps - 1) {
        moved[0] = (uint8_t)first_square(steps);
        int symmetry = homeward(build->ending, moved[0]);
        found |= originals(targets[placement_of(build->ending, moved, symmetry)], symmetry);
    }
    return found;
}

/* Targets are legal positions, so a move that leaves a king in check, or that ends on another
 * man, finds none. What is left to rule out is passing through a man. */
square_set reaching(const builder *build, int side, int placement, square_set asked,
                    const square_set *targets) {
    const layout *ending = build->ending;
    uint8_t squares[CHESS_MAX_MEN] = {0};
    squares_of(ending, placement, squares);
    square_set taken = occupied(ending, squares);
    square_set found = side == BLACK ? king_moves(targets[placement]) : 0;
    for (int man = 1; man < ending->placed && asked & ~found; man++) {
        if (colour_of(ending->men[man]) != side) continue;
        int from = squares[man], stride = 1 << 6 * (ending->placed - 1 - man);
        gait moves = quiet_gait(ending->men[man], from);
        for (int direction = moves.first; direction <= moves.last; direction++) {
            const int8_t *next = build->next[direction];
            square_set passed = 0;
            for (int to = next[from], left = moves.range;
                 left && to != OFF_BOARD && !(taken & only(to)); to = next[to], left--) {
                found |= targets[placement + (to - from) * stride] & ~passed;
                passed |= only(to);
            }
        }
    }
    if (side == WHITE && asked & ~found) found |= white_king_reaching(build, squares, targets);
    return found & asked;
}

/* Orders values as the side to move likes them: a quick win, a draw, a slow loss. */
static int merit(int value) {
    return value == CHESS_DRAW ? 0 : value % 2 ? CHESS_DRAW - value : value - CHESS_DRAW;
}

/* `man` moves to `to` and is then a `becomes`. Whatever stood there is taken. */
typedef struct {
    int man, to;
    char becomes;
} conversion;

static void convert(builder *build, int side, int placement, conversion move, square_set when) {
    const layout *ending = build->ending;
    side_to_move *own = &build->sides[side];
    uint8_t before[CHESS_MAX_MEN] = {0}, after[CHESS_MAX_MEN];
    char men[CHESS_MAX_MEN + 1] = {0};
    int count = 0;
    squares_of(ending, placement, before);
    for (int man = 0; man < ending->placed; man++) {
        if (before[man] == move.to) continue;
        men[count] = man == move.man ? move.becomes : ending->men[man];
        after[count++] = man == move.man ? (uint8_t)move.to : before[man];
    }
    men[count] = 'k';
    for (when &= own->unwon[placement]; when; when &= when - 1) {
        int king = first_square(when);
        after[count] = (uint8_t)(move.man == ending->placed ? move.to : king);
        int reply = chess_probe(build->smaller, men, after, !side);
        if (reply == CHESS_ILLEGAL) continue;
        int value = reply == CHESS_DRAW ? reply : reply + 1;
        uint8_t *best = &build->table[entry(ending, side, placement, king)];
        if (!(own->converts[placement] & only(king)) || merit(value) > merit(*best))
            *best = (uint8_t)value;
        own->converts[placement] |= only(king);
        if (merit(value) >= 0) own->safe[placement] |= only(king);
        if (value != CHESS_DRAW && value > build->longest_conversion)
            build->longest_conversion = value;
    }
}

void find_conversions(builder *build, int side, int placement) {
    const layout *ending = build->ending;
    uint8_t squares[CHESS_MAX_MEN] = {0};
    squares_of(ending, placement, squares);
    for (int man = 0; man <= ending->placed; man++) {
        char mover = ending->men[man];
        if (colour_of(mover) != side) continue;
        for (int victim = 1; victim < ending->placed; victim++) {
            if (colour_of(ending->men[victim]) == side) continue;
            int to = squares[victim];
            square_set when =
                mover == 'k' ? king_moves(only(to)) : attacks_when(ending, squares, man, to);
            if (when) convert(build, side, placement, (conversion){man, to, mover}, when);
        }
        if (mover != 'P' || squares[man] < 48) continue;
        int to = squares[man] + 8;
        if (occupied(ending, squares) & only(to)) continue;
        for (const char *piece = "QRBN"; *piece; piece++)
            convert(build, side, placement, (conversion){man, to, *piece}, ~only(to));
    }
}
