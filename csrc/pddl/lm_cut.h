/* The LM-cut estimate (Helmert and Domshlak 2009), for steps that all cost 1.
 *
 * A landmark is a set of actions, one of which every plan from a state must use. The estimate is
 * the number of landmarks found, no two of which share an action. A step leaves every landmark
 * valid but the one that holds it, so a state inherits the rest from its parent, and few are left
 * to find (Pommerening and Helmert 2013).
 */
#ifndef PDDL_LM_CUT_H
#define PDDL_LM_CUT_H

#include "task.h"

enum { NO_ESTIMATE = -1, HOPELESS = -2 };

typedef struct {
    const pddl_task *task;
    pool *memory;
    lists landmarks; /* each one's actions */
    lists estimates; /* each one's landmarks */
    int32_t loaded;  /* the estimate that `cost` belongs to */

    uint8_t *cost;              /* for each action: 0 if a landmark holds it, or else 1 */
    int32_t *unmet, *all_needs; /* for each action, how many of its needs are not reached */
    int32_t *supporter;         /* for each action, its need that was reached last */
    int32_t *level;             /* for each fact, the cost of its dearest chain of needs */
    int32_t *now, *later;       /* facts to take */
    uint8_t *zone;              /* for each fact */
} estimator;

estimator new_estimator(pool *memory, const pddl_task *task);

/* Returns the number of the state's estimate, or HOPELESS if no plan is left even without deletes.
 * `parent` is the estimate of the state from which `action` led here, or NO_ESTIMATE. */
int32_t estimate(estimator *e, const uint64_t *state, int32_t parent, int32_t action);

/* Sets `cost` for an estimate. */
void load_estimate(estimator *e, int32_t number);

#endif
