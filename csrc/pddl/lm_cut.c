#include "lm_cut.h"

#include <string.h>

enum { UNREACHED = 0x7F7F7F7F };
enum { OUTSIDE, GOAL_ZONE, START_ZONE };

estimator new_estimator(pool *memory, const pddl_task *task) {
    size_t actions = (size_t)task->actions + 1, facts = (size_t)task->facts + 1;
    estimator e = {.task = task, .memory = memory, .loaded = NO_ESTIMATE};
    e.landmarks = new_lists(memory);
    e.estimates = new_lists(memory);
    e.cost = pool_zeros(memory, actions, sizeof *e.cost);
    e.unmet = pool_zeros(memory, actions, sizeof *e.unmet);
    e.all_needs = pool_zeros(memory, actions, sizeof *e.all_needs);
    e.supporter = pool_zeros(memory, actions, sizeof *e.supporter);
    e.level = pool_zeros(memory, facts, sizeof *e.level);
    e.now = pool_zeros(memory, facts, sizeof *e.now);
    e.later = pool_zeros(memory, facts, sizeof *e.later);
    e.zone = pool_zeros(memory, facts, sizeof *e.zone);
    for (int32_t action = 0; action <= task->actions; action++)
        e.all_needs[action] = list_size(&task->needs, action);
    return e;
}

/* Lists the state's facts, after one that stands for needing nothing. */
static int32_t list_facts(const pddl_task *task, const uint64_t *state, int32_t *facts) {
    int32_t count = 0;
    facts[count++] = task->facts;
    for (size_t word = 0; word < task->words; word++)
        for (uint64_t bits = state[word]; bits; bits &= bits - 1)
            facts[count++] = 64 * (int32_t)word + __builtin_ctzll(bits);
    return count;
}

static const lists *users_of(const pddl_task *task, int32_t fact) {
    return fact == task->facts ? &task->keyed : &task->needed_by;
}

/* Finds each fact's level (h-max) and each action's supporter, and returns the goal's level. */
static int32_t find_levels(estimator *e, const uint64_t *state) {
    const pddl_task *task = e->task;
    const int32_t goal = task->actions;
    int32_t *restrict level = e->level, *restrict unmet = e->unmet;
    int32_t *restrict now = e->now, *restrict later = e->later, *restrict supporter = e->supporter;
    const uint8_t *restrict cost = e->cost;
    memset(level, 0x7F, ((size_t)task->facts + 1) * sizeof *level);
    memcpy(unmet, e->all_needs, ((size_t)goal + 1) * sizeof *unmet);
    int32_t count = list_facts(task, state, now);
    for (int32_t at = 0; at < count; at++) level[now[at]] = 0;

    for (int32_t current = 0; count; current++) {
        int32_t waiting = 0;
        for (int32_t at = 0; at < count; at++) {
            int32_t fact = now[at];
            FOR_EACH(action, *users_of(task, fact), fact) {
                if (--unmet[*action] > 0) continue;
                supporter[*action] = fact;
                if (*action == goal) {
                    if (current == 0) return 0;
                    continue;
                }
                int32_t reached = current + cost[*action];
                FOR_EACH(added, task->adds, *action) {
                    if (level[*added] <= reached) continue;
                    level[*added] = reached;
                    if (reached == current) now[count++] = *added;
                    else later[waiting++] = *added;
                }
            }
        }
        count = 0;
        for (int32_t at = 0; at < waiting; at++)
            if (level[later[at]] > current) now[count++] = later[at];
    }
    return unmet[goal] > 0 ? UNREACHED : level[supporter[goal]];
}

/* Marks the facts from which supporters lead to the goal at no cost. */
static void mark_goal_zone(estimator *e) {
    const pddl_task *task = e->task;
    int32_t count = 0;
    memset(e->zone, OUTSIDE, (size_t)task->facts + 1);
    e->zone[e->now[count++] = e->supporter[task->actions]] = GOAL_ZONE;
    for (int32_t at = 0; at < count; at++)
        FOR_EACH(action, task->added_by, e->now[at]) {
            int32_t supporter = e->supporter[*action];
            if (e->cost[*action] || e->unmet[*action] > 0 || e->zone[supporter]) continue;
            e->zone[e->now[count++] = supporter] = GOAL_ZONE;
        }
}

/* Adds the landmark of the actions by which supporters lead from the state into the goal zone. */
static void cut(estimator *e, const uint64_t *state) {
    const pddl_task *task = e->task;
    mark_goal_zone(e);
    int32_t count = list_facts(task, state, e->now);
    for (int32_t at = 0; at < count; at++) e->zone[e->now[at]] = START_ZONE;
    for (int32_t at = 0; at < count; at++) {
        int32_t fact = e->now[at];
        FOR_EACH(action, *users_of(task, fact), fact) {
            if (e->supporter[*action] != fact || e->unmet[*action] > 0) continue;
            bool crosses = false;
            FOR_EACH(added, task->adds, *action) crosses |= e->zone[*added] == GOAL_ZONE;
            if (crosses) {
                e->cost[*action] = 0;
                push(e->memory, &e->landmarks.items, *action);
                continue;
            }
            FOR_EACH(added, task->adds, *action)
                if (!e->zone[*added]) e->zone[e->now[count++] = *added] = START_ZONE;
        }
    }
    push(e->memory, &e->estimates.items, list_count(&e->landmarks));
    end_list(e->memory, &e->landmarks);
}

static void set_costs(estimator *e, int32_t landmark, uint8_t cost) {
    uint8_t *restrict costs = e->cost;
    FOR_EACH(action, e->landmarks, landmark) costs[*action] = cost;
}

void load_estimate(estimator *e, int32_t number) {
    if (number == e->loaded && number != NO_ESTIMATE) return;
    memset(e->cost, 1, (size_t)e->task->actions);
    if (number != NO_ESTIMATE) FOR_EACH(landmark, e->estimates, number) set_costs(e, *landmark, 0);
    e->loaded = number;
}

static bool has_action(const estimator *e, int32_t landmark, int32_t action) {
    FOR_EACH(other, e->landmarks, landmark) if (*other == action) return true;
    return false;
}

int32_t estimate(estimator *e, const uint64_t *state, int32_t parent, int32_t action) {
    lists *estimates = &e->estimates;
    load_estimate(e, parent);
    for (int32_t at = 0; parent != NO_ESTIMATE && at < list_size(estimates, parent); at++) {
        int32_t landmark = estimates->items.at[estimates->starts.at[parent] + at];
        if (!e->cost[action] && has_action(e, landmark, action)) set_costs(e, landmark, 1);
        else push(e->memory, &estimates->items, landmark);
    }
    int32_t level;
    while ((level = find_levels(e, state)) != 0 && level != UNREACHED) cut(e, state);
    e->loaded = list_count(estimates);
    end_list(e->memory, estimates);
    return level == UNREACHED ? HOPELESS : e->loaded;
}
