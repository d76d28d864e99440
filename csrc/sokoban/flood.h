/* A breadth-first search over moves, forward by pushes or backward by pulls, a move at a time.
 *
 * Positions are grouped by layout, which is where the boxes are. The player's squares at the newest
 * distance in one layout are a wave, and they all walk in one step of bit operations. Only the
 * squares at which the player arrives in a layout keep their distance; the others are a walk away.
 */
#ifndef SOKOBAN_FLOOD_H
#define SOKOBAN_FLOOD_H

#include <stddef.h>

#include "floor.h"

typedef enum { PUSHING, PULLING } heading;

/* One way to move the box on some square. */
typedef struct {
    area stand;   /* where the player must be; empty if the move is never possible */
    area clear;   /* where no other box may be */
    area toggled; /* the box's old and new squares */
    uint8_t box_to, player_to;
} box_move;

typedef struct {
    area boxes;
    area reached; /* the player's squares that have a distance */
    uint32_t newest_arrival, wave;
} layout;

typedef struct {
    uint32_t older;
    uint16_t distance;
    uint8_t square;
} arrival;

typedef struct {
    area players;
    uint32_t layout;
} wave;

/* Callers may read a flood. They may also, between steps, widen a move's `clear` or narrow a wave's
 * `players`, to leave out positions of no use to them. Layouts and arrivals count from 1. */
typedef struct {
    const floor_map *floor;
    box_move moves[SOK_WIDE_SQUARES][4];
    int depth; /* the distance of `waves`; when there are none, the search is over */
    layout *layouts;
    arrival *arrivals;
    wave *waves, *spent_waves;
    uint32_t layout_count, arrival_count, wave_count;
    uint32_t layout_room, arrival_room, wave_room, spent_room, most_waves;
    uint32_t *slots, slot_mask; /* a hash set of the layouts */
} flood;

/* NULL if memory runs out. `floor` must outlive the flood. */
flood *sok_flood_new(const floor_map *floor, heading way);
void sok_flood_free(flood *f);

/* Adds positions at distance 0, before the first step. Returns 0 or SOK_NO_MEMORY. */
int sok_flood_seed(flood *f, area boxes, area players);

/* Finds the positions one move further. Returns 0; or SOK_UNKNOWN if this flood and `other`, which
 * may be NULL, outgrow the budget together; or SOK_NO_MEMORY or SOK_STOPPED. After any but 0, the
 * flood can only be freed. */
int sok_flood_step(flood *f, const flood *other, sok_budget *budget);

/* The memory in use. Room that is reserved and not yet written costs none. */
uint64_t sok_flood_bytes(const flood *f);

/* The number of the layout, or 0 if no position with these boxes has been reached. */
uint32_t sok_flood_find(const flood *f, area boxes);

/* Starts to fetch the memory that sok_flood_find will need. */
void sok_flood_prefetch(const flood *f, area boxes);

/* The distance of a position, or SOK_UNKNOWN if it has not been reached. */
int sok_flood_distance(const flood *f, area boxes, int square);

#endif
