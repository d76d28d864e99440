#include "flood.h"

#include <stdlib.h>

enum {
    BATCH = 64, /* waves, or box moves, that are listed and prefetched before any is entered */
    MOST_MOVES = BATCH + 2 * SOK_WIDE_SQUARES, /* the last wave adds one for each two neighbours */
    FIRST_SLOTS = 1024,
    /* A slot holds a layout's number below a tag from its hash, which spares most comparisons. */
    NUMBER_BITS = 25,
    NUMBER_MASK = (1 << NUMBER_BITS) - 1,
};

/* A position just after a box has moved. */
typedef struct {
    area boxes;
    uint64_t hash;
    int square;
} candidate;

static uint64_t hash_of(area boxes) {
    uint64_t x = ((uint64_t)boxes ^ (uint64_t)(boxes >> 64) * 0xbf58476d1ce4e5b9u);
    x = (x ^ x >> 32) * 0x9e3779b97f4a7c15u;
    return x ^ x >> 32;
}

static uint32_t tag_of(uint64_t hash) { return (uint32_t)(hash >> 32) & ~(uint32_t)NUMBER_MASK; }

/* The slot that holds this layout, or the empty one where it belongs. */
static inline uint32_t *slot_of(const flood *f, area boxes, uint64_t hash) {
    for (uint32_t at = (uint32_t)hash;; at++) {
        uint32_t *slot = f->slots + (at & f->slot_mask), number = *slot ^ tag_of(hash);
        if (!*slot || (number <= NUMBER_MASK && f->layouts[number].boxes == boxes)) return slot;
    }
}

uint32_t sok_flood_find(const flood *f, area boxes) {
    return *slot_of(f, boxes, hash_of(boxes)) & NUMBER_MASK;
}

void sok_flood_prefetch(const flood *f, area boxes) {
    __builtin_prefetch(f->slots + (hash_of(boxes) & f->slot_mask));
}

static bool double_slots(flood *f) {
    f->slot_mask = 2 * f->slot_mask + 1;
    free(f->slots);
    if (!(f->slots = calloc((size_t)f->slot_mask + 1, sizeof *f->slots))) return false;
    for (uint32_t number = 1; number <= f->layout_count; number++) {
        if (number + BATCH <= f->layout_count)
            sok_flood_prefetch(f, f->layouts[number + BATCH].boxes);
        area boxes = f->layouts[number].boxes;
        uint64_t hash = hash_of(boxes);
        *slot_of(f, boxes, hash) = tag_of(hash) | number;
    }
    return true;
}

/* The array, moved if it needs more room. If memory runs out, it stays and `ok` is cleared. */
static void *with_room(void *array, uint32_t *room, uint32_t needed, size_t size, bool *ok) {
    if (needed < *room) return array;
    uint32_t larger = needed + needed / 2;
    void *moved = realloc(array, larger * size);
    if (moved) *room = larger;
    else *ok = false;
    return moved ? moved : array;
}

/* Makes room for `more` layouts, arrivals and waves. */
static bool reserve(flood *f, uint32_t more) {
    bool ok = true;
    more += 2;
    f->layouts =
        with_room(f->layouts, &f->layout_room, f->layout_count + more, sizeof(layout), &ok);
    f->arrivals =
        with_room(f->arrivals, &f->arrival_room, f->arrival_count + more, sizeof(arrival), &ok);
    f->waves = with_room(f->waves, &f->wave_room, f->wave_count + more, sizeof(wave), &ok);
    while (ok && f->layout_count + more > f->slot_mask / 2) ok = double_slots(f);
    return ok;
}

/* Gives the newest distance to squares that have none. A layout has one wave at each distance. */
static inline void reach(flood *f, uint32_t number, area players) {
    layout *at = f->layouts + number;
    at->reached |= players;
    if (at->wave < f->wave_count && f->waves[at->wave].layout == number)
        f->waves[at->wave].players |= players;
    else f->waves[at->wave = f->wave_count++] = (wave){players, number};
}

static inline void arrive(flood *f, const candidate *c) {
    uint32_t *slot = slot_of(f, c->boxes, c->hash);
    if (!*slot) {
        *slot = tag_of(c->hash) | ++f->layout_count;
        f->layouts[f->layout_count] = (layout){.boxes = c->boxes, .wave = UINT32_MAX};
    }
    uint32_t number = *slot & NUMBER_MASK;
    layout *at = f->layouts + number;
    if (at->reached & only(c->square)) return;
    f->arrivals[++f->arrival_count] =
        (arrival){at->newest_arrival, (uint16_t)f->depth, (uint8_t)c->square};
    at->newest_arrival = f->arrival_count;
    reach(f, number, only(c->square));
}

int sok_flood_seed(flood *f, area boxes, area players) {
    if (!reserve(f, SOK_WIDE_SQUARES)) return SOK_NO_MEMORY;
    for (; players; players &= players - 1)
        arrive(f, &(candidate){boxes, hash_of(boxes), first_square(players)});
    return 0;
}

/* Walks a wave one step, and lists the positions that it reaches by moving a box. Returns the end
 * of the list. */
static inline candidate *spread(flood *f, wave from, candidate *list) {
    const layout *at = f->layouts + from.layout;
    area boxes = at->boxes, near = neighbours(f->floor, from.players);
    area walked = near & ~boxes & ~at->reached;
    if (walked) reach(f, from.layout, walked);
    for (area touched = near & boxes; touched; touched &= touched - 1) {
        const box_move *move = f->moves[first_square(touched)];
        /* No branch, since none could be predicted: each is written, and counted if possible. */
        for (int d = 0; d < 4; d++, move++) {
            list->boxes = boxes ^ move->toggled;
            list->square = move->player_to;
            list += ((from.players & move->stand) != 0) & ((boxes & move->clear) == 0);
        }
    }
    return list;
}

/* A large search waits on memory, so a whole batch is fetched at once: slots, then layouts. */
static void enter(flood *f, candidate *list, const candidate *end) {
    for (candidate *c = list; c < end; c++) {
        c->hash = hash_of(c->boxes);
        __builtin_prefetch(f->slots + (c->hash & f->slot_mask));
    }
    for (const candidate *c = list; c < end; c++)
        __builtin_prefetch(f->layouts + (f->slots[c->hash & f->slot_mask] & NUMBER_MASK));
    for (const candidate *c = list; c < end; c++) arrive(f, c);
}

uint64_t sok_flood_bytes(const flood *f) {
    uint64_t newest = f->wave_count > f->most_waves ? f->wave_count : f->most_waves;
    return (uint64_t)f->layout_count * sizeof(layout) + (newest + f->most_waves) * sizeof(wave) +
           (uint64_t)f->arrival_count * sizeof(arrival) + (uint64_t)f->slot_mask * sizeof(uint32_t);
}

static int check_budget(const flood *f, const flood *other, sok_budget *budget) {
    budget->nodes = f->arrival_count + (other ? other->arrival_count : 0);
    uint64_t bytes = sok_flood_bytes(f) + (other ? sok_flood_bytes(other) : 0);
    if (budget->stop) return SOK_STOPPED;
    bool spent = budget->nodes > budget->max_nodes || bytes > budget->max_bytes;
    return spent || f->layout_count + MOST_MOVES > NUMBER_MASK ? SOK_UNKNOWN : 0;
}

int sok_flood_step(flood *f, const flood *other, sok_budget *budget) {
    if (f->depth++ == SOK_MAX_MOVES) return SOK_UNKNOWN;
    wave *from = f->waves;
    uint32_t count = f->wave_count, room = f->wave_room;
    f->waves = f->spent_waves, f->wave_room = f->spent_room, f->wave_count = 0;
    f->spent_waves = from, f->spent_room = room;
    if (count > f->most_waves) f->most_waves = count;

    candidate list[MOST_MOVES + 1];
    for (uint32_t done = 0; done < count;) {
        int status = check_budget(f, other, budget);
        if (status) return status;
        if (!reserve(f, BATCH)) return SOK_NO_MEMORY;
        candidate *end = list;
        for (int i = 0; i < BATCH && end < list + BATCH && done < count; i++, done++) {
            if (done + BATCH < count) __builtin_prefetch(f->layouts + from[done + BATCH].layout);
            end = spread(f, from[done], end);
        }
        if (!reserve(f, (uint32_t)(end - list))) return SOK_NO_MEMORY;
        enter(f, list, end);
    }
    return 0;
}

int sok_flood_distance(const flood *f, area boxes, int square) {
    uint32_t number = sok_flood_find(f, boxes);
    if (!number || !(f->layouts[number].reached & only(square))) return SOK_UNKNOWN;
    /* A walk is as long one way as the other, so walk from the square out to the arrivals. */
    int best = f->depth, walked = 0;
    for (area ring = only(square), seen = boxes | ring; ring && walked < best; walked++) {
        for (uint32_t i = f->layouts[number].newest_arrival; i; i = f->arrivals[i].older) {
            arrival one = f->arrivals[i];
            if (one.distance + walked < best && ring & only(one.square))
                best = one.distance + walked;
        }
        seen |= ring = neighbours(f->floor, ring) & ~seen;
    }
    return best;
}

static box_move move_of(const floor_map *floor, heading way, int box, int direction) {
    int to = floor->next[box][direction];
    int stand = way == PUSHING ? floor->next[box][direction ^ 1] : to;
    int player_to = way == PUSHING ? box : floor->next[to][direction];
    if (to == NO_SQUARE || stand == NO_SQUARE || player_to == NO_SQUARE) return (box_move){0};
    if (!(floor->live & only(to))) return (box_move){0};
    return (box_move){.stand = only(stand),
                      .clear = only(way == PUSHING ? to : player_to),
                      .toggled = only(box) | only(to),
                      .box_to = (uint8_t)to,
                      .player_to = (uint8_t)player_to};
}

flood *sok_flood_new(const floor_map *floor, heading way) {
    flood *f = calloc(1, sizeof *f);
    if (!f) return NULL;
    f->floor = floor;
    for (int square = 0; square < floor->squares; square++)
        for (int d = 0; d < 4; d++) f->moves[square][d] = move_of(floor, way, square, d);
    f->slot_mask = FIRST_SLOTS / 2 - 1;
    if (double_slots(f)) return f;
    free(f);
    return NULL;
}

void sok_flood_free(flood *f) {
    if (!f) return;
    free(f->layouts);
    free(f->arrivals);
    free(f->waves);
    free(f->spent_waves);
    free(f->slots);
    free(f);
}
