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

enum { BOXES = 4, SHORTEST = 4, LONGEST = 128, NARROWEST = 4, WIDEST = 8 };
enum { STARTS_PER_ROOM = 12, PATIENCE = 40, WORK_OF_A_FILL = 30 };

/* What is wanted, and how much more work it is worth. */
typedef struct {
    int side, boxes, length; /* the side of the floor, without its walls */
    int fewest_squares, most_squares;
    squares area;
    bool like_boxoban;
    int64_t work_left;
} order;

static order new_order(int side, int boxes, int length) {
    order o = {.side = side, .boxes = boxes, .length = length};
    o.fewest_squares = 9 + (side - NARROWEST) * 15 / 4;
    o.most_squares = 14 + (side - NARROWEST) * 6;
    for (int row = 0; row < side; row++) o.area |= (((squares)1 << side) - 1) << 8 * row;
    return o;
}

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
static squares carve(uint64_t *rng, const order *o) {
    /* The last step may dig two squares more. */
    int size = o->fewest_squares + below(rng, o->most_squares - o->fewest_squares - 1);
    int turning = 20 + below(rng, 40);
    int widening = 20 + below(rng, 60);
    int heading = below(rng, 4);
    squares digger = one_of(rng, o->area), floor = digger;
    while (size_of(floor) < size) {
        int side = (heading ^ 2) ^ below(rng, 2);
        squares ahead = shifted(digger, heading) & o->area;
        if (!ahead || below(rng, 100) < turning) {
            heading = side;
            continue;
        }
        if (below(rng, 100) < widening)
            floor |= shifted(below(rng, 2) ? ahead : ahead | digger, side) & o->area;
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

static room new_room(uint64_t *rng, const order *o) {
    room r = {0};
    while (size_of(target_sites(r.floor)) < o->boxes) r.floor = carve(rng, o);
    for (int i = 0; i < o->boxes; i++)
        r.targets |= one_of(rng, target_sites(r.floor) & ~r.targets);
    return r;
}

static bool is_sound(room r, const order *o) {
    squares joined = lowest(r.floor);
    for (squares more = joined; more; joined |= more) more = around(more) & r.floor & ~joined;
    return joined == r.floor && !(r.targets & ~target_sites(r.floor)) &&
           o->fewest_squares <= size_of(r.floor) && size_of(r.floor) <= o->most_squares;
}

/* Dig a square, fill one in, or move a target. */
static room altered(uint64_t *rng, room original, const order *o) {
    for (int i = 0; i < PATIENCE; i++) {
        room r = original;
        int change = below(rng, 3);
        squares bare = one_of(rng, r.floor & ~r.targets);
        if (change == 0) r.floor |= one_of(rng, around(r.floor) & ~r.floor & o->area);
        else if (change == 1) r.floor ^= bare;
        else r.targets ^= bare | one_of(rng, r.targets);
        if (is_sound(r, o)) return r;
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
    int displaced = (length + 1) / 3 < size_of(targets) ? (length + 1) / 3 : size_of(targets);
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

static void write_level(room r, start at, int side, char *cells) {
    int width = side + 2;
    for (int cell = 0; cell < width * width; cell++) cells[cell] = '#';
    for (squares floor = r.floor; floor; floor &= floor - 1) {
        squares here = lowest(floor);
        int square = __builtin_ctzll(here), piece = at.boxes & here ? 1 : at.player & here ? 2 : 0;
        cells[(square / 8 + 1) * width + square % 8 + 1] =
            (r.targets & here ? ".*+" : " $@")[piece];
    }
}

static bool pick_start(const wave_table *t, uint64_t lottery, room r, const order *o, char *cells) {
    start at = {.ticket = 0};
    for (int i = 0; i < STARTS_PER_ROOM; i++) {
        at = next_start(t, r.targets, o->length, lottery, at.ticket);
        if (at.ticket == UINT64_MAX) break;
        if (o->like_boxoban && !is_typical(t, at, o->length)) continue;
        write_level(r, at, o->side, cells);
        return true;
    }
    return false;
}

/* Hardly any new room is 100 moves deep, so one that gets half way is altered a square at a time,
 * keeping each change that leaves it no shallower. Returns 0 with the level written, or
 * SOK_UNKNOWN if the room has stopped getting deeper. */
static int try_room(wave_table *t, uint64_t *rng, order *o, char *cells) {
    room best = new_room(rng, o), r = best;
    for (int deepest = 0, stalled = 0; stalled < PATIENCE; stalled++, r = altered(rng, best, o)) {
        int depth = sok_waves_fill(t, r.floor, r.targets, o->length);
        o->work_left -= WORK_OF_A_FILL;
        if (depth < 0) return depth;
        if (depth == o->length && pick_start(t, draw(rng), r, o, cells)) return 0;
        for (int i = 0; i <= depth; i++) o->work_left -= sok_waves_count(t, i);
        if (depth > deepest) deepest = depth, stalled = 0;
        if (depth == deepest) best = r;
        if (2 * deepest < o->length) break;
    }
    return SOK_UNKNOWN;
}

static int fill_order(uint64_t seed, order *o, char *cells) {
    wave_table *table = sok_waves_new();
    if (!table) return SOK_NO_MEMORY;
    int status;
    do status = try_room(table, &seed, o, cells);
    while (status == SOK_UNKNOWN && o->work_left > 0);
    sok_waves_free(table);
    return status;
}

int sok_generate(uint64_t seed, int length, char *cells) {
    if (length < SHORTEST || length > LONGEST) return SOK_UNKNOWN;
    order o = new_order(WIDEST, BOXES, length);
    o.like_boxoban = true;
    o.work_left = INT64_MAX;
    return fill_order(seed, &o, cells);
}

int sok_generate_to_order(uint64_t seed, int size, int boxes, int length, int64_t work,
                          char *cells) {
    int side = size - 2;
    if (side < NARROWEST || side > WIDEST || boxes < 1 || boxes > BOXES || length < 1 ||
        length > LONGEST)
        return SOK_UNKNOWN;
    order o = new_order(side, boxes, length);
    o.work_left = work;
    return fill_order(seed, &o, cells);
}
