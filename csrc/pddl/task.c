/* Reduces the instances to the facts and actions that bear on the goal, and generates moves. */
#include "task.h"

#include <stdlib.h>
#include <string.h>

static void set_bit(uint64_t *state, int32_t fact) { state[fact >> 6] |= 1ull << (fact & 63); }

/* A literal bears on the goal if the goal needs it, or an instance that changes such a literal.
 * Instances that only spoil one are kept, since a plan under test may use them. */
static bool *number_facts(pddl_task *task) {
    pool *memory = &task->memory;
    int32_t literals = 2 * task->atoms.count, goal = list_count(&task->instances);
    lists made_by = inverted(memory, &task->effects, literals);
    bool *is_kept = pool_zeros(memory, (size_t)goal + 1, sizeof *is_kept);
    bool *is_needed = pool_zeros(memory, (size_t)literals, sizeof *is_needed);
    ints queue = {0};
    push(memory, &queue, goal);
    for (size_t at = 0; at < queue.count; at++) {
        int32_t instance = queue.at[at];
        FOR_EACH(literal, task->conditions, instance) {
            if (is_needed[*literal]) continue;
            is_needed[*literal] = true;
            for (int32_t flip = 0; flip < 2; flip++)
                FOR_EACH(other, made_by, *literal ^ flip) {
                    if (!is_kept[*other]) push(memory, &queue, *other);
                    is_kept[*other] = true;
                }
        }
    }
    drop_lists(memory, &made_by);
    task->fact_of = pool_zeros(memory, (size_t)literals, sizeof *task->fact_of);
    for (int32_t literal = 0; literal < literals; literal++)
        task->fact_of[literal] = is_needed[literal] ? task->facts++ : -1;
    return is_kept;
}

static void list_needs(pddl_task *task, int32_t instance) {
    FOR_EACH(literal, task->conditions, instance)
        push(&task->memory, &task->needs.items, task->fact_of[*literal]);
    end_list(&task->memory, &task->needs);
}

/* Makes an action of the instance, unless all that it does is what it needs. */
static void list_action(pddl_task *task, int32_t instance, int32_t *last_needed_by) {
    pool *memory = &task->memory;
    size_t changes = task->adds.items.count + task->deletes.items.count;
    FOR_EACH(literal, task->conditions, instance) last_needed_by[*literal] = instance + 1;
    FOR_EACH(literal, task->effects, instance) {
        int32_t added = task->fact_of[*literal], deleted = task->fact_of[*literal ^ 1];
        if (last_needed_by[*literal] == instance + 1) continue;
        if (added >= 0) push(memory, &task->adds.items, added);
        if (deleted >= 0) push(memory, &task->deletes.items, deleted);
    }
    if (changes == task->adds.items.count + task->deletes.items.count) return;
    end_list(memory, &task->adds);
    end_list(memory, &task->deletes);
    list_needs(task, instance);
    push(memory, &task->instance_of, instance);
    task->actions++;
}

/* Files each action under the condition that is least likely to hold, judging by how many of its
 * predicate's atoms hold at the start. */
static void choose_keys(pddl_task *task, int32_t predicates) {
    pool *memory = &task->memory;
    int64_t *all = pool_zeros(memory, (size_t)predicates, sizeof *all);
    int64_t *starting = pool_zeros(memory, (size_t)predicates, sizeof *starting);
    for (int32_t atom = 0; atom < task->atoms.count; atom++) {
        int32_t predicate = atom_part(key_of(&task->atoms, atom), 0);
        all[predicate]++;
        starting[predicate] += atom < task->starting;
    }
    lists key_of_action = new_lists(memory);
    for (int32_t action = 0; action < task->actions; action++) {
        int32_t key = task->facts;
        int64_t least = INT64_MAX;
        FOR_EACH(literal, task->conditions, task->instance_of.at[action]) {
            int32_t predicate = atom_part(key_of(&task->atoms, *literal / 2), 0);
            int64_t often = starting[predicate];
            if (*literal % 2) often = all[predicate] - often;
            int64_t likelihood = ((2 * often + 1) << 20) / all[predicate];
            if (likelihood < least) least = likelihood, key = task->fact_of[*literal];
        }
        if (key < task->facts) set_bit(task->keys, key);
        push(memory, &key_of_action.items, key);
        end_list(memory, &key_of_action);
    }
    task->keyed = inverted(memory, &key_of_action, task->facts + 1);
}

static void make_true(const pddl_task *task, int32_t atom, uint64_t *state) {
    int32_t fact = task->fact_of[2 * atom], opposite = task->fact_of[2 * atom + 1];
    if (fact >= 0) set_bit(state, fact);
    if (opposite >= 0) state[opposite >> 6] &= ~(1ull << (opposite & 63));
}

void compile_task(pddl_task *task, int32_t predicates) {
    pool *memory = &task->memory;
    const bool *is_kept = number_facts(task);
    int32_t goal = list_count(&task->instances);
    int32_t *last_needed_by = pool_zeros(memory, 2 * (size_t)task->atoms.count, sizeof(int32_t));
    task->needs = new_lists(memory);
    task->adds = new_lists(memory);
    task->deletes = new_lists(memory);
    for (int32_t instance = 0; instance < goal; instance++)
        if (is_kept[instance]) list_action(task, instance, last_needed_by);
    list_needs(task, goal);
    end_list(memory, &task->adds);
    task->needed_by = inverted(memory, &task->needs, task->facts);
    task->added_by = inverted(memory, &task->adds, task->facts);

    task->words = (size_t)task->facts / 64 + 1;
    task->keys = pool_zeros(memory, 3 * task->words, sizeof *task->keys);
    task->empty = task->keys + task->words;
    task->start = task->empty + task->words;
    for (int32_t atom = 0; atom < task->atoms.count; atom++)
        if (task->fact_of[2 * atom + 1] >= 0) set_bit(task->empty, task->fact_of[2 * atom + 1]);
    memcpy(task->start, task->empty, task->words * sizeof *task->start);
    for (int32_t atom = 0; atom < task->starting; atom++) make_true(task, atom, task->start);
    choose_keys(task, predicates);
}

const int32_t *read_state(const pddl_task *task, const int32_t *code, uint64_t *state) {
    uint64_t key[ATOM_WORDS];
    memcpy(state, task->empty, task->words * sizeof *state);
    for (int32_t left = *code++; left--;) {
        code = read_atom(task, code, NULL, key);
        int32_t atom = set_find(&task->atoms, key);
        if (atom >= 0) make_true(task, atom, state);
    }
    return code;
}

int32_t legal_actions(const pddl_task *task, const uint64_t *state, int32_t *actions) {
    int32_t count = 0;
    FOR_EACH(action, task->keyed, task->facts) actions[count++] = *action;
    for (size_t word = 0; word < task->words; word++)
        for (uint64_t keys = state[word] & task->keys[word]; keys; keys &= keys - 1) {
            int32_t key = 64 * (int32_t)word + __builtin_ctzll(keys);
            FOR_EACH(action, task->keyed, key) {
                bool legal = true; /* with no branch, which would be hard to predict */
                FOR_EACH(fact, task->needs, *action) legal &= holds(state, *fact);
                actions[count] = *action;
                count += legal;
            }
        }
    return count;
}

int pddl_legal(const pddl_task *task, const int32_t *code, int32_t *count, int32_t *actions) {
    uint64_t *state = malloc(task->words * sizeof *state);
    if (!state) return PDDL_NO_MEMORY;
    read_state(task, code, state);
    *count = legal_actions(task, state, actions);
    free(state);
    return PDDL_DONE;
}

int32_t pddl_actions(const pddl_task *task) { return task->actions; }

const int32_t *pddl_action(const pddl_task *task, int32_t action) {
    return task->instances.items.at + task->instances.starts.at[task->instance_of.at[action]];
}
