/* A grounded task. A state is a set of facts, one bit each.
 *
 * A fact says that an atom holds, or that it does not, so that every condition is a positive one.
 * Only the facts that bear on the goal are kept, and only the actions that change one of them.
 */
#ifndef PDDL_TASK_H
#define PDDL_TASK_H

#include "pool.h"
#include "pddl.h"

enum { ATOM_WORDS = (PDDL_MAX_ARITY + 4) / 4 };

struct pddl_task {
    pool memory;

    /* From ground.c. A literal is twice an atom's number, plus 1 if the atom must not hold. */
    const int32_t *arity;
    key_set atoms;     /* all that can ever hold, those of the start first */
    int32_t starting;  /* how many hold at the start */
    lists instances;   /* each one's schema and objects */
    lists conditions;  /* each instance's literals, and last the goal's */
    lists effects;     /* the literals that each instance makes true */
    bool is_hopeless;  /* the goal asks for what no action can bring about */

    /* From task.c. */
    int32_t facts, actions;
    size_t words;      /* of a state */
    int32_t *fact_of;  /* for each literal, or -1 */
    ints instance_of;  /* for each action */
    lists needs;       /* for each action, and last for the goal */
    lists adds, deletes;
    lists needed_by, added_by; /* for each fact */
    lists keyed;       /* for each fact, the actions to try if it holds; last, those needing none */
    uint64_t *keys;    /* the facts for which there are some */
    uint64_t *empty;   /* the state in which no atom holds */
    uint64_t *start;
};

/* An atom's key holds its predicate and its arguments in 16 bits each. */
static inline int32_t atom_part(const uint64_t *key, int32_t place) {
    return (int32_t)(key[place / 4] >> 16 * (place % 4) & 0xFFFF);
}

/* Writes the key of the atom at `code`, whose parameters stand for `objects`. Returns its end. */
const int32_t *read_atom(const pddl_task *task, const int32_t *code, const int32_t *objects,
                         uint64_t *key);

/* Fills in the second part of the task from the first. */
void compile_task(pddl_task *task, int32_t predicates);

/* Turns the atoms at `code` into a state. Returns their end. */
const int32_t *read_state(const pddl_task *task, const int32_t *code, uint64_t *state);

/* Writes the actions that are legal in the state, and returns their number. */
int32_t legal_actions(const pddl_task *task, const uint64_t *state, int32_t *actions);

static inline bool holds(const uint64_t *state, int32_t fact) {
    return state[fact >> 6] >> (fact & 63) & 1;
}

static inline bool is_legal(const pddl_task *task, const uint64_t *state, int32_t action) {
    FOR_EACH(fact, task->needs, action) if (!holds(state, *fact)) return false;
    return true;
}

static inline bool is_goal(const pddl_task *task, const uint64_t *state) {
    return !task->is_hopeless && is_legal(task, state, task->actions);
}

static inline void apply(const pddl_task *task, const uint64_t *state, int32_t action,
                         uint64_t *restrict next) {
    for (size_t word = 0; word < task->words; word++) next[word] = state[word];
    FOR_EACH(fact, task->deletes, action) next[*fact >> 6] &= ~(1ull << (*fact & 63));
    FOR_EACH(fact, task->adds, action) next[*fact >> 6] |= 1ull << (*fact & 63);
}

#endif
