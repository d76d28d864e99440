#include "floor.h"

#include <string.h>

/* Each value of a byte has the neighbours of its highest square and those of the rest. */
static void tabulate_neighbours(floor_map *floor) {
    for (int byte = 0; 8 * byte < floor->squares; byte++) {
        area *beside = floor->beside[byte];
        beside[0] = 0;
        for (int bit = 0; bit < 8; bit++) {
            const uint8_t *next = floor->next[8 * byte + bit];
            area own = 0;
            for (int d = 0; d < 4; d++) own |= next[d] == NO_SQUARE ? 0 : only(next[d]);
            for (int rest = 0; rest < 1 << bit; rest++)
                beside[1 << bit | rest] = own | beside[rest];
        }
    }
}

bool sok_floor_init(floor_map *floor, const sok_board *board) {
    floor->squares = 0;
    floor->boxes = board->targets;
    floor->all = floor->targets = floor->live = 0;
    for (int cell = 0; cell < board->cells; cell++) {
        if (!board->wall[cell] && floor->squares == SOK_WIDE_SQUARES) return false;
        floor->square_of[cell] = (uint8_t)(board->wall[cell] ? NO_SQUARE : floor->squares++);
    }
    memset(floor->next, NO_SQUARE, sizeof floor->next);
    for (int cell = 0; cell < board->cells; cell++) {
        if (board->wall[cell]) continue;
        int square = floor->square_of[cell];
        floor->all |= only(square);
        if (board->target[cell]) floor->targets |= only(square);
        if (board->live[cell]) floor->live |= only(square);
        for (int d = 0; d < 4; d++)
            floor->next[square][d] = floor->square_of[cell + board->step[d]];
    }
    tabulate_neighbours(floor);
    return true;
}
