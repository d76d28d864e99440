/* Grounds a STRIPS task, and finds the fewest steps from its states to its goal.
 *
 * A task arrives as numbers, which the caller has checked:
 *
 *   task     PREDICATES, each one's arity; SCHEMAS, each schema; the atoms that hold at the start;
 *            the atoms that the goal needs; the atoms that it forbids
 *   schema   PARAMETERS; the atoms that it needs, that it forbids, that it adds, that it deletes
 *   atoms    COUNT, then for each its predicate and its arguments
 *
 * An argument is an object, or ~k for parameter k. Objects and predicates are below 65,536. Types
 * and equality are predicates like any other, so each schema needs an atom, and each parameter
 * occurs in one that it needs. A state is given as atoms too; those that no action changes may be
 * left out. It must be reachable from the start.
 *
 * There are no globals. A task and a space never change, so threads may share them. Every limit is
 * a count, so a call gives the same answer on every machine.
 */
#ifndef PDDL_H
#define PDDL_H

#include <stdint.h>

enum { PDDL_MAX_ARITY = 31, PDDL_MAX_ACTIONS = 200000, PDDL_MAX_ATOMS = 500000 };

/* What stands in place of a distance. */
enum { PDDL_UNKNOWN = -1, PDDL_DEAD_END = -2 };

/* TOO_LARGE: a limit was passed, which may be that of 800 MB for the call. */
enum { PDDL_DONE, PDDL_TOO_LARGE, PDDL_STOPPED, PDDL_NO_MEMORY };

typedef struct pddl_task pddl_task;
typedef struct pddl_space pddl_space;

/* Another thread may read `states` to follow a search, and set `stop` to end it. */
typedef struct {
    volatile int32_t states;
    volatile int stop;
} pddl_watch;

int pddl_ground(const int32_t *code, pddl_task **task);
void pddl_free_task(pddl_task *task);

/* The number of ground actions that bear on the goal. */
int32_t pddl_actions(const pddl_task *task);

/* A ground action's schema, followed by its objects. */
const int32_t *pddl_action(const pddl_task *task, int32_t action);

/* Writes the actions that are legal in a state, and their number. `actions` has room for all. */
int pddl_legal(const pddl_task *task, const int32_t *state, int32_t *count, int32_t *actions);

/* Finds the distance of every reachable state, unless there are more than `most_states`. */
int pddl_explore(const pddl_task *task, int32_t most_states, pddl_watch *watch, pddl_space **space);
void pddl_free_space(pddl_space *space);

/* Writes a state's distance. Unless `plan` is NULL, it gets that many actions. */
int pddl_look_up(const pddl_space *space, const int32_t *state, int32_t *distance, int32_t *plan);

/* Finds the distances of `count` states, each of which is one step on from the one before, by A*.
 *
 * `distances` holds those already known, and PDDL_UNKNOWN for the rest. What is still unknown after
 * `budget` states have been estimated stays so, and the status is then TOO_LARGE. If one state is
 * given, `plan` may point to room for `budget` actions, and gets a shortest plan. */
int pddl_search(const pddl_task *task, const int32_t *states, int32_t count, int32_t budget,
                pddl_watch *watch, int32_t *distances, int32_t *plan);

#endif
