/* Which positions are legal, and looking them up. */
#include "layout.h"

#include <string.h>

size_t chess_table_bytes(int ending) { return entry(&layouts[ending], 2, 0, 0); }

const char *chess_men(int ending) { return layouts[ending].men; }

/* The squares that a man attacks in one direction, with the first that is taken. */
static square_set ray(int square, int direction, int range, square_set taken) {
    square_set seen = 0;
    while (range-- && !(seen & taken) && (square = step(square, direction)) != OFF_BOARD)
        seen |= only(square);
    return seen;
}

square_set attacks_when(const layout *ending, const uint8_t *squares, int man, int target) {
    gait moves = attacking_gait(ending->men[man]);
    square_set taken = occupied(ending, squares) | only(target);
    for (int direction = moves.first; direction <= moves.last; direction++) {
        square_set seen = ray(squares[man], direction, moves.range, taken);
        if (seen & only(target)) return ~seen;
    }
    return 0;
}

square_set legal_when(const layout *ending, const uint8_t *squares, int side) {
    square_set taken = occupied(ending, squares);
    if (__builtin_popcountll(taken) < ending->placed) return 0;
    square_set legal = ~taken & ~king_moves(only(squares[0]));
    for (int man = 1; man < ending->placed; man++) {
        if (ending->men[man] == 'P' && (squares[man] < 8 || squares[man] >= 56)) return 0;
        if (colour_of(ending->men[man]) != side) continue;
        if (side == BLACK) {
            legal &= ~attacks_when(ending, squares, man, squares[0]);
            continue;
        }
        gait moves = attacking_gait(ending->men[man]);
        for (int direction = moves.first; direction <= moves.last; direction++)
            legal &= ~ray(squares[man], direction, moves.range, taken);
    }
    return legal;
}

/* Puts the squares in the layout's order. False if the men are not the layout's. */
static bool arrange(const layout *ending, const char *men, const uint8_t *squares, bool swapped,
                    uint8_t *arranged) {
    unsigned used = 0;
    for (int man = 0; man <= ending->placed; man++) {
        char wanted = swapped ? other_colour(ending->men[man]) : ending->men[man];
        int at = 0;
        while (men[at] && (men[at] != wanted || used >> at & 1)) at++;
        if (!men[at]) return false;
        used |= 1u << at;
        arranged[man] = (uint8_t)image(squares[at], swapped ? MIRROR_RANKS : 0);
    }
    return true;
}

static int look_up(const chess_tables *tables, int number, const uint8_t *squares, int side) {
    const layout *ending = &layouts[number];
    int king = squares[ending->placed];
    if (number >= CHESS_ENDINGS)
        return legal_when(ending, squares, side) & only(king) ? CHESS_DRAW : CHESS_ILLEGAL;
    if (!tables->of[number]) return CHESS_NO_TABLE;
    int symmetry = homeward(ending, squares[0]);
    int placement = placement_of(ending, squares, symmetry);
    return tables->of[number][entry(ending, side, placement, image(king, symmetry))];
}

int chess_probe(const chess_tables *tables, const char *men, const uint8_t *squares,
                int black_to_move) {
    size_t count = strlen(men);
    uint8_t arranged[CHESS_MAX_MEN];
    for (int number = 0; number < LAYOUTS; number++) {
        if (count != (size_t)layouts[number].placed + 1) continue;
        for (int swapped = 0; swapped < 2; swapped++)
            if (arrange(&layouts[number], men, squares, swapped, arranged))
                return look_up(tables, number, arranged, !!black_to_move ^ swapped);
    }
    return CHESS_NO_TABLE;
}

/* Whether no image of the position comes earlier in the table. Two like men may change places. */
static bool is_first_image(const layout *ending, const uint8_t *squares, size_t own_entry) {
    const uint8_t exchanged[CHESS_MAX_MEN] = {squares[0], squares[2], squares[1], squares[3]};
    const uint8_t *orders[2] = {squares, ending->men[1] == ending->men[2] ? exchanged : squares};
    /* White's king is home already, and stays there only if it is on the diagonal. */
    bool on_diagonal = !ending->pawn && image(squares[0], TRANSPOSE) == squares[0];
    for (int symmetry = 0; symmetry <= (on_diagonal ? TRANSPOSE : 0); symmetry += TRANSPOSE)
        for (int order = 0; order < 2; order++) {
            int placement = placement_of(ending, orders[order], symmetry);
            int king = image(squares[ending->placed], symmetry);
            if (entry(ending, WHITE, placement, king) < own_entry) return false;
        }
    return true;
}

size_t chess_list(int number, const uint8_t *table, int black_to_move, int value,
                  uint8_t *squares, size_t capacity) {
    const layout *ending = &layouts[number];
    const uint8_t *start = table + entry(ending, !!black_to_move, 0, 0);
    const uint8_t *end = start + entry(ending, 1, 0, 0);
    size_t count = 0;
    for (const uint8_t *at = start; (at = memchr(at, value, (size_t)(end - at))); at++) {
        size_t own_entry = (size_t)(at - start);
        uint8_t found[CHESS_MAX_MEN] = {0};
        squares_of(ending, (int)(own_entry / 64), found);
        found[ending->placed] = own_entry % 64;
        if (!is_first_image(ending, found, own_entry)) continue;
        if (count < capacity) memcpy(squares + count * CHESS_MAX_MEN, found, CHESS_MAX_MEN);
        count++;
    }
    return count;
}
