/* Fresh levels: carve a room, drop targets in it, search backward to the wanted distance, and keep
 * a start whose solution is about as busy as a Boxoban level of that length.
 *
 * Published results depend on these very levels: no draw or constant here may change. Nothing
 * depends on the order in which the table holds positions, so the table may.
 */
#include <stdbool.h>
#include <stdlib.h>

#include "sokoban.h"
#include "waves.h"

enum { BOXES = 4, SHORTEST = 4, LONGEST = 128, FEWEST_SQUARES = 24, MOST_SQUARES = 38 };
enum { STARTS_PER_ROOM = 12, PATIENCE = 40 };

typedef struct {
    squares floor, targets;
} room;

/* SplitMix64. */
static uint64_t scramble(uint64_t x) {
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9u;
    x = (x ^ x >> 27) * 0x94d049bb133111ebu;
    return x ^ x >> 31;
}

static uint64_t draw(uint64_t *rng) { return scramble(*rng += 0x9e3779b97f4a7c15u); }

static int below(uint64_t *rng, int limit) { return (int)(draw(rng) % (uint64_t)limit); }

static int size_of(squares set) { return __builtin_popcountll(set); }

static squares one_of(uint64_t *rng, squares set) {
    for (int skip = below(rng, size_of(set)); skip; skip--) set &= set - 1;
    return lowest(set);
}

/* A digger wanders, and now and then clears a niche or a 2x2 patch beside its path. How often it
 * turns and widens differs by room, which gives anything from corridors to halls with pillars. */
static squares carve(uint64_t *rng) {
    /* The last step may dig two squares more. */
    int size = FEWEST_SQUARES + below(rng, MOST_SQUARES - FEWEST_SQUARES - 1);
    int turning = 20 + below(rng, 40);
    int widening = 20 + below(rng, 60);
    int heading = below(rng, 4);
    squares digger = one_of(rng, ~(squares)0), floor = digger;
    while (size_of(floor) < size) {
        int side = (heading ^ 2) ^ below(rng, 2);
        squares ahead = shifted(digger, heading);
        if (!ahead || below(rng, 100) < turning) {
            heading = side;
            continue;
        }
        if (below(rng, 100) < widening)
            floor |= shifted(below(rng, 2) ? ahead : ahead | digger, side);
        floor |= digger = ahead;
    }
    return floor;
}

/* The squares that a box can be pushed into. */
static squares target_sites(squares floor) {
    squares sites = 0;
    for (int d = 0; d < 4; d++) sites |= shifted(shifted(floor, d) & floor, d) & floor;
    return sites;
}

static room new_room(uint64_t *rng) {
    room r = {0};
    while (size_of(target_sites(r.floor)) < BOXES) r.floor = carve(rng);
    for (int i = 0; i < BOXES; i++) r.targets |= one_of(rng, target_sites(r.floor) & ~r.targets);
    return r;
}

static bool is_sound(room r) {
    squares joined = lowest(r.floor);
    for (squares more = joined; more; joined |= more) more = around(more) & r.floor & ~joined;
    return joined == r.floor && !(r.targets & ~target_sites(r.floor)) &&
           FEWEST_SQUARES <= size_of(r.floor) && size_of(r.floor) <= MOST_SQUARES;
}

/* Dig a square, fill one in, or move a target. */
static room altered(uint64_t *rng, room original) {
    for (int i = 0; i < PATIENCE; i++) {
        room r = original;
        int change = below(rng, 3);
        squares bare = one_of(rng, r.floor & ~r.targets);
        if (change == 0) r.floor |= one_of(rng, around(r.floor) & ~r.floor);
        else if (change == 1) r.floor ^= bare;
        else r.targets ^= bare | one_of(rng, r.targets);
        if (is_sound(r)) return r;
    }
    return original;
}

typedef struct {
    squares boxes, player;
    uint64_t ticket;
} start;

/* Of the starts `length` away, the one with the next lottery ticket after `previous`. Its ticket
 * is UINT64_MAX if none is left. A box starts on a target only if the level is too short to move
 * them all. */
static start next_start(const wave_table *t, squares targets, int length, uint64_t lottery,
                        uint64_t previous) {
    int displaced = (length + 1) / 3 < BOXES ? (length + 1) / 3 : BOXES;
    start best = {.ticket = UINT64_MAX};
    for (uint32_t i = 0, count = sok_waves_count(t, length); i < count; i++) {
        positions group = sok_waves_at(t, length, i);
        squares boxes = group.boxes;
        if (size_of(boxes & ~targets) < displaced) continue;
        uint64_t series = scramble(boxes ^ lottery);
        for (squares players = group.players; players; players &= players - 1) {
            uint64_t ticket = scramble(series + lowest(players));
            if (previous < ticket && ticket < best.ticket)
                best = (start){boxes, lowest(players), ticket};
        }
    }
    return best;
}

/* Boxoban's means by optimal length, in tenths. Outside its range they follow the trend. */
static const struct {
    int length, pushes, changes;
} TYPICAL[] = {{4, 25, 5},    {13, 69, 35},  {23, 97, 43},
               {45, 159, 60}, {77, 237, 77}, {128, 340, 97}};

static int between(int low, int high, int part, int whole) {
    return low + (high - low) * part / whole;
}

static bool near(int count, int tenths) { return abs(10 * count - tenths) <= 5 + tenths / 5; }

/* A change is a push of another box than the one pushed last. */
static bool is_typical(const wave_table *t, start from, int length) {
    int pushes = 0, changes = 0;
    squares last_pushed = 0;
    for (int left = length; left > 0; left--) {
        squares before = from.boxes;
        sok_waves_advance(t, &from.boxes, &from.player, left);
        if (from.boxes == before) continue;
        changes += pushes++ && from.player != last_pushed;
        last_pushed = from.boxes & ~before;
    }
    int i = 0;
    while (TYPICAL[i + 1].length < length) i++;
    int part = length - TYPICAL[i].length, whole = TYPICAL[i + 1].length - TYPICAL[i].length;
    return near(pushes, between(TYPICAL[i].pushes, TYPICAL[i + 1].pushes, part, whole)) &&
           near(changes, between(TYPICAL[i].changes, TYPICAL[i + 1].changes, part, whole));
}

static void write_level(squares floor, squares targets, start at, char *cells) {
    for (int cell = 0; cell < SOK_FRESH_SIDE * SOK_FRESH_SIDE; cell++) cells[cell] = '#';
    for (; floor; floor &= floor - 1) {
        squares here = lowest(floor);
        int square = __builtin_ctzll(here), piece = at.boxes & here ? 1 : at.player & here ? 2 : 0;
        cells[(square / 8 + 1) * SOK_FRESH_SIDE + square % 8 + 1] =
            (targets & here ? ".*+" : " $@")[piece];
    }
}

static bool pick_start(const wave_table *t, uint64_t lottery, room r, int length, char *cells) {
    start at = {.ticket = 0};
    for (int i = 0; i < STARTS_PER_ROOM; i++) {
        at = next_start(t, r.targets, length, lottery, at.ticket);
        if (at.ticket == UINT64_MAX) break;
        if (!is_typical(t, at, length)) continue;
        write_level(r.floor, r.targets, at, cells);
        return true;
    }
    return false;
}

/* Hardly any new room is 100 moves deep, so one that gets half way is altered a square at a time,
 * keeping each change that leaves it no shallower. Returns 0 with the level written, or
 * SOK_UNKNOWN if the room has stopped getting deeper. */
static int try_room(wave_table *t, uint64_t *rng, int length, char *cells) {
    room best = new_room(rng), r = best;
    for (int deepest = 0, stalled = 0; stalled < PATIENCE; stalled++, r = altered(rng, best)) {
        int depth = sok_waves_fill(t, r.floor, r.targets, length);
        if (depth < 0) return depth;
        if (depth == length && pick_start(t, draw(rng), r, length, cells)) return 0;
        if (depth > deepest) deepest = depth, stalled = 0;
        if (depth == deepest) best = r;
        if (2 * deepest < length) break;
    }
    return SOK_UNKNOWN;
}

int sok_generate(uint64_t seed, int length, char *cells) {
    if (length < SHORTEST || length > LONGEST) return SOK_UNKNOWN;
    wave_table *table = sok_waves_new();
    if (!table) return SOK_NO_MEMORY;
    int status;
    do status = try_room(table, &seed, length, cells);
    while (status == SOK_UNKNOWN);
    sok_waves_free(table);
    return status;
}
