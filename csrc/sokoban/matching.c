/* The Hungarian method, a box at a time. */
#include "matching.h"

enum { NONE = -1, UNREACHED = INT32_MAX };

/* Give `box` a target, along the cheapest chain of boxes that each hand theirs on (Dijkstra). */
static bool assign(const sok_board *board, const uint16_t *boxes, matching *m, int box,
                   uint64_t *work) {
    int count = board->targets, last = NONE;
    int32_t cost[MAX_CELLS], base = 0;
    int16_t via[MAX_CELLS];
    bool settled[MAX_CELLS];
    for (int t = 0; t < count; t++) cost[t] = UNREACHED, settled[t] = false;

    for (int seeker = box; seeker != NONE; seeker = m->holder[last]) {
        const uint16_t *pushes = board->pushes + boxes[seeker] * count;
        if (last != NONE) base = cost[last] - pushes[last] - m->price[last];
        int best = NONE;
        int32_t least = UNREACHED;
        for (int t = 0; t < count; t++) {
            if (settled[t]) continue;
            int32_t offer = pushes[t] == FAR ? UNREACHED : base + pushes[t] + m->price[t];
            if (offer < cost[t]) cost[t] = offer, via[t] = (int16_t)last;
            bool free_and_as_good = cost[t] == least && best != NONE && m->holder[t] == NONE;
            if (cost[t] < least || free_and_as_good) least = cost[t], best = t;
        }
        *work += (uint64_t)count;
        if (best == NONE) return false;
        settled[last = best] = true;
    }
    for (int t = 0; t < count; t++)
        if (settled[t]) m->price[t] += cost[last] - cost[t];
    for (; via[last] != NONE; last = via[last]) m->holder[last] = m->holder[via[last]];
    m->holder[last] = (int16_t)box;
    return true;
}

static int total(const sok_board *board, const uint16_t *boxes, const matching *m) {
    int sum = 0, count = board->targets;
    for (int t = 0; t < count; t++) sum += board->pushes[boxes[m->holder[t]] * count + t];
    return sum;
}

int sok_match_all(const sok_board *board, const uint16_t *boxes, matching *result, uint64_t *work) {
    for (int t = 0; t < board->targets; t++) result->price[t] = 0, result->holder[t] = NONE;
    for (int box = 0; box < board->targets; box++)
        if (!assign(board, boxes, result, box, work)) return SOK_UNSOLVABLE;
    return total(board, boxes, result);
}

int sok_match_again(const sok_board *board, const uint16_t *boxes, const matching *before,
                    int moved, uint64_t *work) {
    matching m;
    for (int t = 0; t < board->targets; t++) {
        m.price[t] = before->price[t];
        m.holder[t] = before->holder[t] == moved ? NONE : before->holder[t];
    }
    return assign(board, boxes, &m, moved, work) ? total(board, boxes, &m) : SOK_UNSOLVABLE;
}
