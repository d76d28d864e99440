/* One breadth-first search backward from the goal, in which the player walks and pulls.
 *
 * All squares of a wave walk in one step of bit operations. What is left to cost time is
 * mispredicted branches, so the loops below always write their result, and count it only if it
 * is wanted.
 */
#include "waves.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "sokoban.h"

enum {
    MAX_LAYOUTS = 700000, /* four boxes always fit */
    MAX_WAVES = 2000000,
    BATCH = 64,     /* waves whose pulls are listed before any is entered */
    MAX_PULLS = 64, /* of one wave: a pull takes three squares, so two each way in 16 lines */
    ACROSS = 1,     /* the shift between neighbours on each axis */
    ALONG = 8,
};

/* One way to place the boxes. It is all zero if no position with them is solvable. */
typedef struct {
    squares boxes;
    squares taken; /* walls, boxes, and the player's squares that have a distance */
    squares grips; /* where the player can pull some box from */
    uint32_t newest_wave;
} layout;

/* The player's squares at one distance from the goal, with the boxes in one layout.
 * Waves count from 1, so that 0 means none. */
typedef struct {
    squares players;
    uint32_t layout, older_wave;
} wave;

struct wave_table {
    squares floor, live;
    int boxes, depth;
    layout *layouts; /* one for each set of live squares, by rank */
    wave *waves;     /* in order of distance, so they are the search's queue as well */
    uint32_t layout_count, wave_count, wave_capacity;
    uint32_t first_wave[MAX_DEPTH + 2]; /* of each distance up to depth + 1 */
    uint32_t weight[64][64];            /* [k][square]: C(live squares below it, k + 1) */
};

/* The combinatorial number system: sets of one size are numbered from 0 with no gaps. */
static inline uint32_t rank(const wave_table *t, squares boxes, int count) {
    uint32_t sum = 0;
#pragma GCC unroll 4
    for (int k = 0; k < count; k++, boxes &= boxes - 1) sum += t->weight[k][__builtin_ctzll(boxes)];
    return sum;
}

/* The squares that a box can be pulled to in one move, in a room with no other box. */
static inline squares pulled_to(squares from, squares floor) {
    squares to = 0;
    for (int d = 0; d < 4; d++) to |= shifted(from, d) & floor & shifted(floor, d ^ 1);
    return to;
}

/* On each axis, the squares with floor on both sides. The player can pull on no other. */
typedef struct {
    squares across, along;
} passages;

/* A pull needs a box on one side and none on the other. */
static inline squares grips(squares boxes, squares passage, int axis) {
    return ((boxes << axis) ^ (boxes >> axis)) & passage;
}

/* Step every wave of the newest distance, and list the positions that have a box to pull. */
static uint32_t walk(wave_table *t, positions *gripping) {
    layout *layouts = t->layouts;
    wave *waves = t->waves;
    const wave *end = waves + t->wave_count;
    size_t count = t->wave_count;
    positions *next = gripping;
    for (const wave *current = waves + t->first_wave[t->depth]; current < end; current++) {
        squares players = current->players;
        uint32_t index = current->layout, newest = (uint32_t)(current - waves);
        layout *at = layouts + index;
        squares holding = players & at->grips, reached = around(players) & ~at->taken;
        next->boxes = at->boxes;
        next->players = holding;
        next += holding != 0;
        at->taken |= reached;
        at->newest_wave = reached ? (uint32_t)count : newest;
        waves[count] = (wave){reached, index, newest};
        count += reached != 0;
    }
    t->wave_count = (uint32_t)count;
    return (uint32_t)(next - gripping);
}

/* List the position after each pull on one axis. Returns the end of the list. */
static inline positions *pull(const positions *from, const positions *end, squares passage,
                              int axis, positions *pulled) {
    for (; from < end; from++) {
        squares boxes = from->boxes, players = from->players & grips(boxes, passage, axis);
        do {
            squares player = lowest(players), sides = player << axis | player >> axis;
            pulled->boxes = (boxes & ~sides) | player;
            pulled->players = sides & ~boxes;
            pulled += player != 0;
            players ^= player;
        } while (players);
    }
    return pulled;
}

/* Most pulls lead somewhere known. Keep the rest, with their ranks, and return how many. */
static inline size_t sift(const wave_table *t, positions *pulled, const positions *end, int boxes,
                          uint32_t *ranks) {
    const layout *layouts = t->layouts;
    for (size_t i = 0; pulled + i < end; i++) {
        ranks[i] = rank(t, pulled[i].boxes, boxes);
        __builtin_prefetch(layouts + ranks[i]);
    }
    size_t kept = 0;
    for (size_t i = 0; pulled + i < end; i++) {
        uint32_t index = ranks[i];
        positions p = pulled[i];
        ranks[kept] = index;
        pulled[kept] = p;
        kept += (p.players & ~layouts[index].taken) != 0;
    }
    return kept;
}

/* Give the next distance, whose waves begin at `first`, to the positions that have none. */
static void enter(wave_table *t, positions *pulled, const positions *end, passages open,
                  uint32_t first) {
    uint32_t ranks[BATCH * MAX_PULLS], count = t->wave_count;
    /* With the usual number of boxes as a constant, the compiler unrolls `rank`. */
    size_t kept = t->boxes == 4 ? sift(t, pulled, end, 4, ranks)
                                : sift(t, pulled, end, t->boxes, ranks);
    wave *waves = t->waves;
    squares walls = ~t->floor;
    for (size_t i = 0; i < kept; i++) {
        layout *at = t->layouts + ranks[i];
        squares boxes = pulled[i].boxes, players = pulled[i].players;
        uint32_t newest = at->newest_wave, opens = newest < first;
        at->boxes = boxes;
        at->taken |= walls | boxes | players;
        at->grips = grips(boxes, open.across, ACROSS) | grips(boxes, open.along, ALONG);
        waves[count] = (wave){0, ranks[i], newest};
        at->newest_wave = newest = opens ? count : newest;
        waves[newest].players |= players;
        count += opens;
    }
    t->wave_count = count;
}

/* Returns how many layouts there are, or some number above MAX_LAYOUTS. */
static uint64_t number_layouts(wave_table *t, squares targets) {
    t->boxes = __builtin_popcountll(targets);
    t->live = targets;
    for (squares more = targets; more; t->live |= more) more = pulled_to(more, t->floor) & ~t->live;
    uint64_t choose[65] = {1}; /* a row of Pascal's triangle */
    for (squares left = t->live; left; left &= left - 1)
        for (int k = t->boxes; k > 0; k--) {
            t->weight[k - 1][__builtin_ctzll(left)] = (uint32_t)choose[k];
            choose[k] += choose[k - 1];
        }
    return choose[t->boxes];
}

static int spread(wave_table *t, squares targets, int max_depth, positions *gripping) {
    squares floor = t->floor;
    passages open = {shifted(floor, LEFT) & shifted(floor, RIGHT),
                     shifted(floor, UP) & shifted(floor, DOWN)};
    positions pulled[BATCH * MAX_PULLS + 1];
    pulled[0] = (positions){targets, floor & ~targets};
    t->wave_count = t->first_wave[0] = 1;
    enter(t, pulled, pulled + 1, open, 1);
    for (t->depth = 0;; t->depth++) {
        uint32_t first = t->first_wave[t->depth + 1] = t->wave_count;
        if (t->depth == max_depth) return 0;
        if (2 * first - t->first_wave[t->depth] >= t->wave_capacity) return SOK_UNKNOWN;
        uint32_t count = walk(t, gripping);
        for (uint32_t done = 0; done < count; done += BATCH) {
            const positions *from = gripping + done;
            const positions *to = gripping + (count - done < BATCH ? count : done + BATCH);
            positions *end = pull(from, to, open.across, ACROSS, pulled);
            end = pull(from, to, open.along, ALONG, end);
            if (t->wave_count + (end - pulled) >= t->wave_capacity) return SOK_UNKNOWN;
            enter(t, pulled, end, open, first);
        }
        if (t->wave_count == first) return 0;
    }
}

/* The same code is about a tenth faster with x86's newer bit instructions. */
#ifdef __x86_64__
__attribute__((target("bmi,bmi2"), flatten))
static int spread_with_bmi(wave_table *t, squares targets, int max_depth, positions *gripping) {
    return spread(t, targets, max_depth, gripping);
}
#endif

static int spread_fastest(wave_table *t, squares targets, int max_depth, positions *gripping) {
#ifdef __x86_64__
    if (__builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2"))
        return spread_with_bmi(t, targets, max_depth, gripping);
#endif
    return spread(t, targets, max_depth, gripping);
}

int sok_waves_fill(wave_table *t, squares floor, squares targets, int max_depth) {
    t->floor = floor;
    uint64_t layouts = number_layouts(t, targets);
    if (layouts > MAX_LAYOUTS) return SOK_UNKNOWN;
    t->layout_count = (uint32_t)layouts;
    /* Room for a wave on every square, so that nothing has to grow. */
    uint64_t most = layouts * (uint64_t)__builtin_popcountll(floor) + BATCH * MAX_PULLS;
    t->wave_capacity = most < MAX_WAVES ? (uint32_t)most : MAX_WAVES;
    free(t->layouts);
    free(t->waves);
    t->layouts = calloc(layouts, sizeof *t->layouts);
    t->waves = malloc(t->wave_capacity * sizeof *t->waves);
    positions *gripping = malloc(layouts * sizeof *gripping);
    bool allocated = t->layouts && t->waves && gripping;
    int status = allocated ? spread_fastest(t, targets, max_depth, gripping) : SOK_NO_MEMORY;
    free(gripping);
    return status ? status : t->depth;
}

wave_table *sok_waves_new(void) { return calloc(1, sizeof(wave_table)); }

void sok_waves_free(wave_table *t) {
    if (!t) return;
    free(t->layouts);
    free(t->waves);
    free(t);
}

/* A copy, and not realloc, so that the next fill gets the large block with its pages mapped. */
void sok_waves_shrink(wave_table *t) {
    size_t size = t->wave_count * sizeof *t->waves;
    wave *fitted = malloc(size);
    if (!fitted) return;
    memcpy(fitted, t->waves, size);
    free(t->waves);
    t->waves = fitted;
    t->wave_capacity = t->wave_count;
}

uint64_t sok_waves_bytes(const wave_table *t) {
    return sizeof *t + t->layout_count * sizeof(layout) + t->wave_capacity * sizeof(wave);
}

/* The wave that holds a position, or 0 if it is unsolvable. */
static uint32_t find_wave(const wave_table *t, squares boxes, squares player) {
    uint32_t index = boxes & ~t->live ? 0 : t->layouts[rank(t, boxes, t->boxes)].newest_wave;
    while (index && !(t->waves[index].players & player)) index = t->waves[index].older_wave;
    return index;
}

int sok_waves_distance(const wave_table *t, squares boxes, squares player) {
    uint32_t index = find_wave(t, boxes, player);
    if (!index) return SOK_UNSOLVABLE;
    int low = 0, high = t->depth;
    while (low < high) {
        int middle = (low + high + 1) / 2;
        if (t->first_wave[middle] <= index) low = middle;
        else high = middle - 1;
    }
    return low;
}

int sok_waves_advance(const wave_table *t, squares *boxes, squares *player, int distance) {
    for (int direction = UP;; direction++) {
        squares next = shifted(*player, direction) & t->floor, moved = *boxes;
        if (next & moved) {
            squares beyond = shifted(next, direction) & t->floor & ~moved;
            if (!beyond) continue;
            moved ^= next | beyond;
        }
        uint32_t index = next ? find_wave(t, moved, next) : 0;
        if (!index || index >= t->first_wave[distance]) continue;
        *boxes = moved;
        *player = next;
        return direction;
    }
}

uint32_t sok_waves_count(const wave_table *t, int distance) {
    return t->first_wave[distance + 1] - t->first_wave[distance];
}

positions sok_waves_at(const wave_table *t, int distance, uint32_t index) {
    wave one = t->waves[t->first_wave[distance] + index];
    return (positions){t->layouts[one.layout].boxes, one.players};
}
