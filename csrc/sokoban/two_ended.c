/* Two floods, one from the position and one from the goal, grow until they touch. That gives the
 * distance. A* then picks the moves, guided by the floods, so that they are the ones it would have
 * found alone.
 */
#include <stdlib.h>

#include "a_star.h"
#include "flood.h"

enum { LOOK_AHEAD = 16, FEWEST_BOXES_FOR_PAIRS = 4 };

struct sok_wide_table {
    floor_map floor;
    flood *from_goal;
};

typedef struct {
    uint32_t from_start, from_goal;
} shared_layout;

typedef struct {
    const floor_map *floor;
    sok_budget *budget;
    flood *from_start;
    const flood *from_goal;
    flood *own_from_goal; /* the same flood, unless that is a table's and may not grow */
    flood *way_back;      /* from where they touch to the start, along shortest solutions only */
    shared_layout *shared;
    size_t shared_count, shared_room;
} search;

/* Floods the level with only two boxes, which begin on any two of `squares`. If that never gives
 * some pair of squares, then no position with boxes on both is connected to `squares`, so the moves
 * of `f` that would lead to one are ruled out. */
static int rule_out_pairs(flood *f, heading other_way, area squares, area players) {
    const floor_map *floor = f->floor;
    flood *pairs = sok_flood_new(floor, other_way);
    int status = pairs ? 0 : SOK_NO_MEMORY;
    for (area one = squares; one; one &= one - 1)
        for (area two = one & (one - 1); two && !status; two &= two - 1) {
            area boxes = only(first_square(one)) | only(first_square(two));
            status = sok_flood_seed(pairs, boxes, players & ~boxes);
        }
    sok_budget ample = {.max_nodes = UINT32_MAX, .max_bytes = UINT64_MAX};
    while (!status && pairs->wave_count) status = sok_flood_step(pairs, NULL, &ample);
    for (int i = 0; !status && i < 4 * floor->squares; i++) {
        box_move *move = &f->moves[i / 4][i % 4];
        if (!move->stand) continue;
        for (area left = floor->live & ~move->toggled; left; left &= left - 1) {
            area other = only(first_square(left));
            uint32_t number = sok_flood_find(pairs, only(move->box_to) | other);
            if (!number || !(pairs->layouts[number].reached & only(move->player_to)))
                move->clear |= other;
        }
    }
    sok_flood_free(pairs);
    return status;
}

/* Notes which of the layouts of `grown`, from number `first` on, the other flood has too. */
static int note_shared(search *s, const flood *grown, uint32_t first) {
    bool forward = grown == s->from_start;
    const flood *other = forward ? s->from_goal : s->from_start;
    for (uint32_t number = first; number <= grown->layout_count; number++) {
        if (number + LOOK_AHEAD <= grown->layout_count)
            sok_flood_prefetch(other, grown->layouts[number + LOOK_AHEAD].boxes);
        uint32_t twin = sok_flood_find(other, grown->layouts[number].boxes);
        if (!twin) continue;
        if (s->shared_count == s->shared_room) {
            s->shared_room = 2 * s->shared_room + 64;
            shared_layout *moved = realloc(s->shared, s->shared_room * sizeof *moved);
            if (!moved) return SOK_NO_MEMORY;
            s->shared = moved;
        }
        s->shared[s->shared_count++] =
            forward ? (shared_layout){number, twin} : (shared_layout){twin, number};
    }
    return 0;
}

/* Seeds the way back with the positions that both floods have reached. */
static int seed_way_back(search *s) {
    int status = 0;
    for (size_t i = 0; !status && i < s->shared_count; i++) {
        const layout *one = s->from_start->layouts + s->shared[i].from_start;
        area players = one->reached & s->from_goal->layouts[s->shared[i].from_goal].reached;
        if (players) status = sok_flood_seed(s->way_back, one->boxes, players);
    }
    return status;
}

/* Grows the flood with fewer waves, until they touch. Each step adds one move, so they first touch
 * when their depths add up to the distance. */
static int meet(search *s) {
    flood *grown = s->from_start;
    for (uint32_t first = 1;;) {
        int status = note_shared(s, grown, first);
        if (!status) status = seed_way_back(s);
        if (status || s->way_back->wave_count) return status;
        if (!s->from_start->wave_count || !s->from_goal->wave_count) return SOK_UNSOLVABLE;

        bool forward = !s->own_from_goal || s->from_start->wave_count <= s->from_goal->wave_count;
        grown = forward ? s->from_start : s->own_from_goal;
        first = grown->layout_count + 1;
        status = sok_flood_step(grown, forward ? s->own_from_goal : s->from_start, s->budget);
        if (status) return status;
    }
}

/* Floods back to the start, keeping the positions that each step brings a move nearer to it. */
static int trace_way_back(search *s) {
    flood *back = s->way_back;
    while (back->depth < s->from_start->depth) {
        int status = sok_flood_step(back, NULL, s->budget);
        if (status) return status;
        for (wave *one = back->waves; one < back->waves + back->wave_count; one++)
            for (area left = one->players; left; left &= left - 1) {
                area boxes = back->layouts[one->layout].boxes;
                int square = first_square(left);
                int moves = sok_flood_distance(s->from_start, boxes, square);
                if (moves != s->from_start->depth - back->depth) one->players ^= only(square);
            }
    }
    return 0;
}

typedef struct {
    const flood *from_goal, *way_back;
    int distance;
} shortest_ways;

static bool is_on_the_way(const void *context, const uint16_t *box_cells, int player, int moves) {
    const shortest_ways *ways = context;
    const floor_map *floor = ways->from_goal->floor;
    int left = ways->distance - moves, square = floor->square_of[player];
    int beyond = left - ways->from_goal->depth;
    area boxes = area_of(floor, box_cells);
    if (beyond > 0) return sok_flood_distance(ways->way_back, boxes, square) == beyond;
    return left >= 0 && sok_flood_distance(ways->from_goal, boxes, square) == left;
}

static flood *flood_from_goal(const floor_map *floor) {
    flood *f = sok_flood_new(floor, PULLING);
    if (f && !sok_flood_seed(f, floor->targets, floor->all & ~floor->targets)) return f;
    sok_flood_free(f);
    return NULL;
}

static int find_distance(search *s, area boxes, int square) {
    const floor_map *floor = s->floor;
    if (!s->from_goal) s->from_goal = s->own_from_goal = flood_from_goal(floor);
    if (!s->from_goal) return SOK_NO_MEMORY;
    int known = sok_flood_distance(s->from_goal, boxes, square);
    if (known >= 0) return known;
    if (!s->from_goal->wave_count) return SOK_UNSOLVABLE;

    s->from_start = sok_flood_new(floor, PUSHING);
    s->way_back = sok_flood_new(floor, PULLING);
    if (!s->from_start || !s->way_back) return SOK_NO_MEMORY;
    int status = sok_flood_seed(s->from_start, boxes, only(square));
    if (floor->boxes >= FEWEST_BOXES_FOR_PAIRS) {
        if (!status) status = rule_out_pairs(s->from_start, PULLING, floor->targets, floor->all);
        if (!status && s->own_from_goal)
            status = rule_out_pairs(s->own_from_goal, PUSHING, boxes, only(square));
    }
    if (!status) status = meet(s);
    if (!status) status = trace_way_back(s);
    return status ? status : s->from_start->depth + s->from_goal->depth;
}

int sok_two_ended(const sok_board *board, const sok_wide_table *table, const uint16_t *boxes,
                  int player, sok_budget *budget, char *moves) {
    if (sok_deadlock(board, boxes)) return SOK_UNSOLVABLE;
    floor_map own_floor;
    if (!table && !sok_floor_init(&own_floor, board)) return SOK_UNKNOWN;
    search s = {.floor = table ? &table->floor : &own_floor,
                .from_goal = table ? table->from_goal : NULL,
                .budget = budget};
    int distance = find_distance(&s, area_of(s.floor, boxes), s.floor->square_of[player]);
    sok_flood_free(s.from_start);
    free(s.shared);
    if (distance > 0) {
        shortest_ways ways = {s.from_goal, s.way_back, distance};
        guide by = {is_on_the_way, &ways};
        distance = sok_guided_a_star(board, &by, boxes, player, budget, moves);
    }
    sok_flood_free(s.own_from_goal);
    sok_flood_free(s.way_back);
    return distance;
}

int sok_wide_table_new(const sok_board *board, sok_budget *budget, sok_wide_table **table) {
    sok_wide_table *t = malloc(sizeof *t);
    if (!t) return SOK_NO_MEMORY;
    int status = sok_floor_init(&t->floor, board) ? 0 : SOK_UNKNOWN;
    flood *f = t->from_goal = status ? NULL : flood_from_goal(&t->floor);
    if (!status && !f) status = SOK_NO_MEMORY;
    /* A distance is of use only if it is complete, so the nodes are counted between steps. */
    uint32_t max_nodes = budget->max_nodes;
    budget->max_nodes = UINT32_MAX;
    while (!status && f->wave_count && f->arrival_count <= max_nodes)
        status = sok_flood_step(f, NULL, budget);
    budget->max_nodes = max_nodes;
    if (status) sok_wide_table_free(t);
    else *table = t;
    return status;
}

void sok_wide_table_free(sok_wide_table *t) {
    if (t) sok_flood_free(t->from_goal);
    free(t);
}

uint64_t sok_wide_table_bytes(const sok_wide_table *t) {
    return sizeof *t + sizeof(flood) + sok_flood_bytes(t->from_goal);
}

int sok_wide_table_distance(const sok_wide_table *t, const uint16_t *boxes, int player) {
    const floor_map *floor = &t->floor;
    int found = sok_flood_distance(t->from_goal, area_of(floor, boxes), floor->square_of[player]);
    return found == SOK_UNKNOWN && !t->from_goal->wave_count ? SOK_UNSOLVABLE : found;
}
