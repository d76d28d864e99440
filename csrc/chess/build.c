/* Retrograde analysis: settles the positions that are 0, 1, 2... plies from mate, in that order.
 *
 * At an odd ply, a position is won if a move leads to one that is lost. At an even ply, it is lost
 * if every move leads to one that is won. Since all nearer mates are settled by then, the ply is
 * its exact distance. What is never settled is a draw. Odd plies write `unwon` and read `lost`,
 * and even plies do the reverse, so a pass never reads what it has itself just written.
 */
#include <stdlib.h>
#include <string.h>

#include "builder.h"

static void write_value(builder *build, int side, int placement, square_set kings, int value) {
    uint8_t *values = &build->table[entry(build->ending, side, placement, 0)];
    for (; kings; kings &= kings - 1) values[first_square(kings)] = (uint8_t)value;
}

/* Those of the positions whose best conversion is settled by this ply. */
static square_set converting(const builder *build, int side, int placement, square_set kings,
                             int ply) {
    const uint8_t *values = &build->table[entry(build->ending, side, placement, 0)];
    square_set found = 0;
    for (; kings; kings &= kings - 1)
        if (values[first_square(kings)] <= ply) found |= only(first_square(kings));
    return found;
}

/* `news` says whether the other side had new losses at the last ply. */
static square_set new_wins(builder *build, int side, int placement, int ply, bool news) {
    side_to_move *own = &build->sides[side];
    square_set open = own->unwon[placement] & ~own->lost[placement], won = 0;
    if (open && news) won = reaching(build, side, placement, open, build->sides[!side].lost);
    if (ply <= build->longest_conversion)
        won |= converting(build, side, placement, open & own->safe[placement], ply);
    own->unwon[placement] &= ~won;
    return won;
}

static square_set new_losses(builder *build, int side, int placement, int ply) {
    side_to_move *own = &build->sides[side], *other = &build->sides[!side];
    square_set open = own->unwon[placement] & ~own->lost[placement] & ~own->safe[placement];
    if (!open) return 0;
    square_set stuck = open & ~reaching(build, side, placement, open, other->unwon);
    square_set lost = stuck & ~own->converts[placement];
    if (ply == 0) {
        /* With no move, and no check, since the position is legal for the other side too. */
        square_set stalemates = lost & other->unwon[placement];
        own->safe[placement] |= stalemates;
        lost &= ~stalemates;
    }
    lost |= converting(build, side, placement, stuck & own->converts[placement], ply);
    own->lost[placement] |= lost;
    return lost;
}

/* Returns whether any position was settled. */
static bool settle(builder *build, int side, int ply, bool news) {
    square_set any = 0;
    for (int placement = 0; placement < placements(build->ending); placement++) {
        square_set settled = ply % 2 ? new_wins(build, side, placement, ply, news)
                                     : new_losses(build, side, placement, ply);
        write_value(build, side, placement, settled, ply);
        any |= settled;
    }
    return any != 0;
}

static void begin(builder *build, int side) {
    for (int placement = 0; placement < placements(build->ending); placement++) {
        uint8_t squares[CHESS_MAX_MEN] = {0};
        squares_of(build->ending, placement, squares);
        square_set legal = legal_when(build->ending, squares, side);
        build->sides[side].unwon[placement] = legal;
        write_value(build, side, placement, legal, CHESS_DRAW);
        if (legal) find_conversions(build, side, placement);
    }
}

/* A position that is still open may hold the value of a losing conversion that it can avoid. */
static void finish(builder *build, int side) {
    const side_to_move *own = &build->sides[side];
    for (int placement = 0; placement < placements(build->ending); placement++) {
        square_set open = own->unwon[placement] & ~own->lost[placement];
        write_value(build, side, placement, open & own->converts[placement], CHESS_DRAW);
    }
}

static int analyse(builder *build, chess_watch *watch) {
    /* A bare king never wins, which spares half of the passes. */
    bool black_can_win = colour_of(build->ending->men[build->ending->placed - 1]) == BLACK;
    bool news[2] = {true, true};
    for (int side = WHITE; side <= BLACK; side++) begin(build, side);
    for (int ply = 0; news[WHITE] || news[BLACK] || ply <= build->longest_conversion; ply++) {
        if (watch->stop) return CHESS_STOPPED;
        watch->ply = ply;
        bool last[2] = {news[WHITE], news[BLACK]};
        for (int side = WHITE; side <= BLACK; side++) {
            int winner = ply % 2 ? side : !side;
            news[side] = (winner == WHITE || black_can_win) && settle(build, side, ply, last[!side]);
        }
    }
    for (int side = WHITE; side <= BLACK; side++) finish(build, side);
    return CHESS_BUILT;
}

int chess_build(int ending, const chess_tables *smaller, uint8_t *table, chess_watch *watch) {
    bool needs_smaller = ending == CHESS_KPK || ending == CHESS_KQKR;
    if (needs_smaller && !(smaller->of[CHESS_KQK] && smaller->of[CHESS_KRK]))
        return CHESS_LACKS_TABLE;
    builder build = {.ending = &layouts[ending], .smaller = smaller, .table = table};
    size_t count = (size_t)placements(build.ending);
    square_set *sets = calloc(8 * count, sizeof *sets);
    if (!sets) return CHESS_NO_MEMORY;
    for (int side = WHITE; side <= BLACK; side++) {
        square_set *own = sets + 4 * count * (size_t)side;
        build.sides[side] = (side_to_move){own, own + count, own + 2 * count, own + 3 * count};
    }
    for (int direction = 0; direction < DIRECTIONS; direction++)
        for (int square = 0; square < 64; square++)
            build.next[direction][square] = (int8_t)step(square, direction);
    memset(table, CHESS_ILLEGAL, chess_table_bytes(ending));
    int status = analyse(&build, watch);
    free(sets);
    return status;
}
