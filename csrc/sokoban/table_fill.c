/* One breadth-first search backward from the goal, in which the player walks and pulls.
 *
 * All squares of a wave walk in one step of bit operations. What is left to cost time is
 * mispredicted branches, so the loops below always write their result, and count it only if it
 * is wanted.
 */
#include <stdlib.h>
#include <string.h>

#include "table.h"

enum {
    FIRST_LAYOUTS = 1 << 11,
    MAX_LAYOUTS = 1 << 18,
    SLOTS_PER_LAYOUT_BITS = 2,
    FIRST_WAVES = 1 << 15,
    MAX_WAVES = 1 << 21,
    BATCH = 64, /* waves whose pulls are gathered before any is made */
};

/* The squares from which the player can step in `direction` and draw a box along. */
static inline squares grips(squares boxes, squares floor, int direction) {
    return shifted(boxes, direction) & shifted(floor & ~boxes, direction ^ 1);
}

static int grow_layouts(sok_table *t) {
    uint32_t capacity = t->layout_capacity ? 2 * t->layout_capacity : FIRST_LAYOUTS;
    layout *layouts = realloc(t->layouts, capacity * sizeof *layouts);
    if (!layouts) return SOK_NO_MEMORY;
    t->layouts = layouts;
    t->layout_capacity = capacity;
    t->slot_bits = __builtin_ctz(capacity) + SLOTS_PER_LAYOUT_BITS;
    uint32_t mask = (1u << t->slot_bits) - 1;
    free(t->slots);
    t->slots = calloc((size_t)mask + 1, sizeof *t->slots);
    if (!t->slots) return SOK_NO_MEMORY;
    for (uint32_t index = 1; index < t->layout_count; index++) {
        uint32_t at = home_slot(layouts[index].boxes, t->slot_bits);
        while (t->slots[at]) at = (at + 1) & mask;
        t->slots[at] = index;
    }
    return 0;
}

static int grow_waves(sok_table *t) {
    uint32_t capacity = t->wave_capacity ? 2 * t->wave_capacity : FIRST_WAVES;
    wave *waves = realloc(t->waves, capacity * sizeof *waves);
    if (!waves) return SOK_NO_MEMORY;
    t->waves = waves;
    t->wave_capacity = capacity;
    return 0;
}

/* Make room for `more` layouts and as many waves. */
static int reserve(sok_table *t, uint32_t more) {
    if (t->layout_count + more > MAX_LAYOUTS || t->wave_count + more > MAX_WAVES)
        return SOK_UNKNOWN;
    int status = 0;
    while (!status && t->layout_count + more > t->layout_capacity) status = grow_layouts(t);
    while (!status && t->wave_count + more > t->wave_capacity) status = grow_waves(t);
    return status;
}

/* Queue those of `players` that have no distance yet. Returns the new count of waves. */
static inline uint32_t add_wave(wave *waves, uint32_t count, layout *at, uint32_t index,
                                squares players) {
    players &= at->unseen;
    at->unseen ^= players;
    waves[count] = (wave){players, index, at->newest_wave};
    at->newest_wave = players ? count : at->newest_wave;
    return count + (players != 0);
}

typedef struct {
    squares boxes, players;
} positions;

/* Walk a batch of waves, and list the positions among them from which a box can be pulled. */
static int walk(sok_table *t, uint32_t from, uint32_t to, positions *gripping) {
    wave *waves = t->waves;
    layout *layouts = t->layouts;
    uint32_t count = t->wave_count;
    int found = 0;
    for (uint32_t i = from; i < to; i++) {
        wave current = waves[i];
        layout *at = layouts + current.layout;
        squares holding = current.players & at->grips;
        gripping[found] = (positions){at->boxes, holding};
        found += holding != 0;
        count = add_wave(waves, count, at, current.layout, around(current.players));
    }
    t->wave_count = count;
    return found;
}

/* List the position after each pull in one direction. */
static inline int pull(const positions *gripping, int count, squares floor, int direction,
                       positions *pulled) {
    int found = 0;
    for (int i = 0; i < count; i++) {
        squares boxes = gripping[i].boxes;
        squares players = gripping[i].players & grips(boxes, floor, direction);
        do {
            squares player = lowest(players);
            pulled[found] = (positions){boxes ^ player ^ shifted(player, direction ^ 1),
                                        shifted(player, direction)};
            found += player != 0;
            players ^= player;
        } while (players);
    }
    return found;
}

static int enter(sok_table *t, const positions *reached, int count) {
    int status = reserve(t, (uint32_t)count);
    if (status) return status;
    wave *waves = t->waves;
    layout *layouts = t->layouts;
    squares floor = t->floor;
    int slot_bits = t->slot_bits;
    uint32_t *slots = t->slots, mask = (1u << slot_bits) - 1;
    uint32_t wave_count = t->wave_count, layout_count = t->layout_count;
    for (int i = 0; i < count; i++) {
        squares boxes = reached[i].boxes;
        uint32_t at = home_slot(boxes, slot_bits);
        layouts[0].boxes = boxes; /* so that an empty slot ends the probe as a match does */
        while (layouts[slots[at]].boxes != boxes) at = (at + 1) & mask;
        layouts[layout_count] = (layout){.boxes = boxes, .unseen = floor & ~boxes};
        uint32_t is_new = slots[at] == 0, index = slots[at] | (layout_count & (0 - is_new));
        slots[at] = index;
        layout_count += is_new;
        wave_count = add_wave(waves, wave_count, layouts + index, index, reached[i].players);
    }
    for (layout *at = layouts + t->layout_count; at < layouts + layout_count; at++)
        at->grips = grips(at->boxes, floor, UP) | grips(at->boxes, floor, DOWN) |
                    grips(at->boxes, floor, LEFT) | grips(at->boxes, floor, RIGHT);
    t->wave_count = wave_count;
    t->layout_count = layout_count;
    return 0;
}

static int expand(sok_table *t, uint32_t from, uint32_t to) {
    /* A pull needs three squares of a line to itself: at most two each way in each of 8 lines. */
    positions gripping[BATCH], pulled[BATCH * 4 * 16 + 1];
    int status = reserve(t, BATCH);
    if (status) return status;
    int count = walk(t, from, to, gripping), found = 0;
    found += pull(gripping, count, t->floor, UP, pulled + found);
    found += pull(gripping, count, t->floor, DOWN, pulled + found);
    found += pull(gripping, count, t->floor, LEFT, pulled + found);
    found += pull(gripping, count, t->floor, RIGHT, pulled + found);
    return enter(t, pulled, found);
}

int sok_table_fill(sok_table *t, squares floor, squares targets, int max_depth) {
    if (t->slots) memset(t->slots, 0, sizeof *t->slots << t->slot_bits);
    t->floor = floor;
    t->layout_count = t->wave_count = t->first_wave[0] = 1;
    int status = enter(t, &(positions){targets, floor}, 1);
    for (t->depth = 0; !status; t->depth++) {
        uint32_t end = t->first_wave[t->depth + 1] = t->wave_count;
        if (t->depth == max_depth) break;
        for (uint32_t from = t->first_wave[t->depth]; from < end && !status; from += BATCH)
            status = expand(t, from, from + BATCH < end ? from + BATCH : end);
        if (t->wave_count == end) break;
    }
    return status;
}
