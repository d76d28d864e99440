/* The whole space: every reachable state, and then its distance by a search back from the goals. */
#include <stdlib.h>
#include <string.h>

#include "task.h"

/* Successors wait in a batch while their slots are fetched from memory. */
enum { BATCH = 64 };

struct pddl_space {
    pool memory;
    const pddl_task *task;
    key_set states;
    int32_t *distance;
};

typedef struct {
    uint64_t *states;
    uint32_t hashes[BATCH];
    int count;
} batch;

static void add_batch(pddl_space *space, batch *waiting, ints *numbers) {
    for (int at = 0; at < waiting->count; at++) {
        const uint64_t *state = waiting->states + (size_t)at * space->states.words;
        push(&space->memory, numbers,
             set_add(&space->memory, &space->states, state, waiting->hashes[at]));
    }
    waiting->count = 0;
}

/* Numbers the reachable states, and returns the successors of each. */
static lists find_states(pddl_space *space, int32_t most_states, pddl_watch *watch) {
    const pddl_task *task = space->task;
    pool *memory = &space->memory;
    key_set *states = &space->states;
    lists successors = new_lists(memory);
    int32_t *legal = pool_zeros(memory, (size_t)task->actions + 1, sizeof *legal);
    batch waiting = {.states = pool_zeros(memory, BATCH * task->words, sizeof(uint64_t))};
    set_add(memory, states, task->start, hash_of(task->start, task->words));
    for (int32_t number = 0; number < states->count; number++) {
        int32_t count = legal_actions(task, key_of(states, number), legal);
        for (int32_t at = 0; at < count; at++) {
            uint64_t *next = waiting.states + (size_t)waiting.count * task->words;
            apply(task, key_of(states, number), legal[at], next);
            uint32_t hash = waiting.hashes[waiting.count++] = hash_of(next, task->words);
            __builtin_prefetch(&states->slots[hash & states->mask]);
            if (waiting.count == BATCH) add_batch(space, &waiting, &successors.items);
        }
        push(memory, &successors.starts, (int32_t)successors.items.count + waiting.count);
        if (number + 1 == states->count) add_batch(space, &waiting, &successors.items);
        watch->states = states->count;
        if (states->count > most_states) give_up(memory, PDDL_TOO_LARGE);
        if (watch->stop) give_up(memory, PDDL_STOPPED);
    }
    return successors;
}

static void explore(pddl_space *space, int32_t most_states, pddl_watch *watch) {
    pool *memory = &space->memory;
    space->states = new_set(memory, space->task->words);
    lists successors = find_states(space, most_states, watch);
    int32_t count = space->states.count, queued = 0;
    lists predecessors = inverted(memory, &successors, count);
    drop_lists(memory, &successors);

    int32_t *distance = space->distance = pool_zeros(memory, (size_t)count, sizeof *distance);
    int32_t *queue = pool_zeros(memory, (size_t)count, sizeof *queue);
    for (int32_t number = 0; number < count; number++)
        if (is_goal(space->task, key_of(&space->states, number))) queue[queued++] = number;
        else distance[number] = PDDL_DEAD_END;
    for (int32_t at = 0; at < queued; at++)
        FOR_EACH(earlier, predecessors, queue[at]) {
            if (distance[*earlier] != PDDL_DEAD_END) continue;
            distance[*earlier] = distance[queue[at]] + 1;
            queue[queued++] = *earlier;
        }
    pool_drop(memory, queue);
    drop_lists(memory, &predecessors);
}

int pddl_explore(const pddl_task *task, int32_t most_states, pddl_watch *watch,
                 pddl_space **space) {
    if (!(*space = calloc(1, sizeof **space))) return PDDL_NO_MEMORY;
    (*space)->task = task;
    if (!setjmp((*space)->memory.escape)) explore(*space, most_states, watch);
    int status = (*space)->memory.status;
    if (status != PDDL_DONE) {
        pddl_free_space(*space);
        *space = NULL;
    }
    return status;
}

void pddl_free_space(pddl_space *space) {
    if (space) pool_free(&space->memory);
    free(space);
}

static int32_t distance_of(const pddl_space *space, const uint64_t *state) {
    int32_t number = set_find(&space->states, state);
    return number < 0 ? PDDL_UNKNOWN : space->distance[number];
}

int pddl_look_up(const pddl_space *space, const int32_t *code, int32_t *distance, int32_t *plan) {
    const pddl_task *task = space->task;
    uint64_t *state = malloc(2 * task->words * sizeof *state);
    if (!state) return PDDL_NO_MEMORY;
    uint64_t *next = state + task->words;
    read_state(task, code, state);
    *distance = distance_of(space, state);
    for (int32_t step = 0, action = 0; plan && step < *distance; action++) {
        if (!is_legal(task, state, action)) continue;
        apply(task, state, action, next);
        if (distance_of(space, next) != *distance - step - 1) continue;
        memcpy(state, next, task->words * sizeof *state);
        plan[step++] = action;
        action = -1;
    }
    free(state);
    return PDDL_DONE;
}
