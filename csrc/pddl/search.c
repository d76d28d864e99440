/* A* from the states of a plan, in one table of nodes, so that each search helps the next.
 *
 * A node keeps a lower and an upper bound on its distance. A search that proves a distance D raises
 * the lower bound of each node that it reached in g steps to D - g, and lowers the upper bounds
 * along its path. Along the plan, a state is at most one step further from the goal than the next,
 * so two searches often settle all the states between them.
 *
 * A node is estimated only when it leaves the heap. Until then its parent's landmarks bound it.
 */
#include <stdlib.h>

#include "lm_cut.h"

enum { FAR = 1 << 29, NONE = -1 };

typedef struct {
    int32_t lower, upper, estimate;
    int32_t search;                /* the last one that reached it, to which the rest belongs */
    int32_t steps, parent, action; /* the shortest way found from that search's root */
    bool is_open;
} node;

typedef struct {
    int32_t total, lower, node;
} entry;

typedef struct {
    pool memory;
    const pddl_task *task;
    pddl_watch *watch;
    int32_t budget;
    estimator estimator;
    key_set states;
    node *nodes;
    entry *heap;
    size_t node_room, heap_room, heap_count;
    int32_t *legal;
    uint64_t *next;

    int32_t search;
    ints reached;
    int32_t best, best_node; /* the shortest plan known from the root, and where it joins */
} searcher;

static int32_t larger(int32_t a, int32_t b) { return a > b ? a : b; }

static bool precedes(entry a, entry b) {
    if (a.total != b.total) return a.total < b.total;
    return a.lower != b.lower ? a.lower < b.lower : a.node > b.node;
}

static void enqueue(searcher *s, int32_t number) {
    const node *n = &s->nodes[number];
    entry added = {n->steps + n->lower, n->lower, number};
    if (added.total >= s->best) return;
    s->heap = pool_grow(&s->memory, s->heap, &s->heap_room, s->heap_count + 1, sizeof added);
    size_t at = s->heap_count++;
    for (; at && precedes(added, s->heap[(at - 1) / 2]); at = (at - 1) / 2)
        s->heap[at] = s->heap[(at - 1) / 2];
    s->heap[at] = added;
}

static entry dequeue(searcher *s) {
    entry first = s->heap[0], last = s->heap[--s->heap_count];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < s->heap_count; at = child) {
        child += child + 1 < s->heap_count && precedes(s->heap[child + 1], s->heap[child]);
        if (!precedes(s->heap[child], last)) break;
        s->heap[at] = s->heap[child];
    }
    s->heap[at] = last;
    return first;
}

static int32_t node_of(searcher *s, const uint64_t *state) {
    int32_t known = s->states.count;
    int32_t number = set_add(&s->memory, &s->states, state, hash_of(state, s->states.words));
    if (number < known) return number;
    s->nodes = pool_grow(&s->memory, s->nodes, &s->node_room, (size_t)number + 1, sizeof(node));
    bool won = is_goal(s->task, state);
    int32_t lower = s->task->is_hopeless ? FAR : !won;
    s->nodes[number] = (node){.lower = lower, .upper = won ? 0 : FAR, .estimate = NO_ESTIMATE};
    return number;
}

static void reach(searcher *s, int32_t number, int32_t steps, int32_t parent, int32_t action) {
    node *n = &s->nodes[number];
    if (n->search == s->search && n->steps <= steps) return;
    if (n->search != s->search) push(&s->memory, &s->reached, number);
    *n = (node){n->lower, n->upper, n->estimate, s->search, steps, parent, action, true};
    if (steps + n->upper < s->best) s->best = steps + n->upper, s->best_node = number;
    enqueue(s, number);
}

static void estimate_node(searcher *s, int32_t number) {
    node *n = &s->nodes[number];
    if (s->watch->states == s->budget) give_up(&s->memory, PDDL_TOO_LARGE);
    s->watch->states++;
    int32_t inherited = n->parent == NONE ? NO_ESTIMATE : s->nodes[n->parent].estimate;
    n->estimate = estimate(&s->estimator, key_of(&s->states, number), inherited, n->action);
    if (n->estimate == HOPELESS) n->lower = FAR;
    else n->lower = larger(n->lower, list_size(&s->estimator.estimates, n->estimate));
}

static void expand(searcher *s, int32_t number) {
    const node from = s->nodes[number];
    int32_t landmarks = list_size(&s->estimator.estimates, from.estimate);
    int32_t count = legal_actions(s->task, key_of(&s->states, number), s->legal);
    s->nodes[number].is_open = false;
    load_estimate(&s->estimator, from.estimate);
    for (int32_t at = 0; at < count; at++) {
        int32_t action = s->legal[at];
        int32_t lower = larger(from.lower - 1, landmarks - !s->estimator.cost[action]);
        if (from.steps + 1 + lower >= s->best) continue;
        apply(s->task, key_of(&s->states, number), action, s->next);
        int32_t child = node_of(s, s->next);
        s->nodes[child].lower = larger(s->nodes[child].lower, lower);
        reach(s, child, from.steps + 1, number, action);
    }
}

static void keep_bounds(searcher *s) {
    for (size_t at = 0; at < s->reached.count; at++) {
        node *n = &s->nodes[s->reached.at[at]];
        n->lower = s->best == FAR ? FAR : larger(n->lower, s->best - n->steps);
    }
    for (int32_t at = s->best_node; at != NONE; at = s->nodes[at].parent)
        s->nodes[at].upper = s->best - s->nodes[at].steps;
}

/* Makes the root's bounds meet. */
static void settle(searcher *s, int32_t root) {
    s->search++;
    s->heap_count = s->reached.count = 0;
    s->best = FAR;
    s->best_node = NONE;
    reach(s, root, 0, NONE, NONE);
    while (s->heap_count && s->heap[0].total < s->best) {
        entry first = dequeue(s);
        const node *n = &s->nodes[first.node];
        if (s->watch->stop) give_up(&s->memory, PDDL_STOPPED);
        if (!n->is_open) continue;
        if (n->estimate == NO_ESTIMATE && n->steps + n->lower <= first.total)
            estimate_node(s, first.node);
        if (n->steps + n->lower > first.total) enqueue(s, first.node);
        else expand(s, first.node);
    }
    keep_bounds(s);
}

/* Passes bounds along the plan, and writes the distances that they settle. */
static void share_bounds(searcher *s, const int32_t *plan, int32_t count, int32_t *distances) {
    for (int32_t at = 1; at < count; at++) {
        node *n = &s->nodes[plan[at]];
        int32_t before = s->nodes[plan[at - 1]].lower;
        n->lower = larger(n->lower, before == FAR ? FAR : before - 1);
    }
    for (int32_t at = count; at--;) {
        node *n = &s->nodes[plan[at]];
        if (at + 1 < count && s->nodes[plan[at + 1]].upper + 1 < n->upper)
            n->upper = s->nodes[plan[at + 1]].upper + 1;
        if (n->lower == n->upper) distances[at] = n->lower == FAR ? PDDL_DEAD_END : n->lower;
    }
}

/* The last state is nearest to the goal, as a rule. After it, halve the last unsettled stretch. */
static int32_t next_to_settle(const int32_t *distances, int32_t count) {
    int32_t last = count - 1;
    while (last >= 0 && distances[last] != PDDL_UNKNOWN) last--;
    int32_t first = last;
    while (first > 0 && distances[first - 1] == PDDL_UNKNOWN) first--;
    return last == count - 1 || first == 0 ? last : (first + last) / 2;
}

static void search(searcher *s, const int32_t *code, int32_t count, int32_t *distances,
                   int32_t *actions) {
    const pddl_task *task = s->task;
    int32_t *plan = pool_zeros(&s->memory, (size_t)count, sizeof *plan);
    s->estimator = new_estimator(&s->memory, task);
    s->states = new_set(&s->memory, task->words);
    s->legal = pool_zeros(&s->memory, (size_t)task->actions + 1, sizeof *s->legal);
    s->next = pool_zeros(&s->memory, task->words, sizeof *s->next);
    for (int32_t at = 0; at < count; at++) {
        code = read_state(task, code, s->next);
        plan[at] = node_of(s, s->next);
        node *n = &s->nodes[plan[at]];
        if (distances[at] != PDDL_UNKNOWN)
            n->lower = n->upper = distances[at] == PDDL_DEAD_END ? FAR : distances[at];
    }
    s->best_node = NONE;
    for (;;) {
        share_bounds(s, plan, count, distances);
        int32_t at = next_to_settle(distances, count);
        if (at < 0) break;
        settle(s, plan[at]);
    }
    for (int32_t at = s->best_node; actions && at > 0; at = s->nodes[at].parent)
        actions[s->nodes[at].steps - 1] = s->nodes[at].action;
}

int pddl_search(const pddl_task *task, const int32_t *states, int32_t count, int32_t budget,
                pddl_watch *watch, int32_t *distances, int32_t *plan) {
    searcher *volatile s = calloc(1, sizeof *s);
    if (!s) return PDDL_NO_MEMORY;
    s->task = task;
    s->watch = watch;
    s->budget = budget;
    watch->states = 0;
    if (!setjmp(s->memory.escape)) search(s, states, count, distances, plan);
    int status = s->memory.status;
    pool_free(&s->memory);
    free(s);
    return status;
}
