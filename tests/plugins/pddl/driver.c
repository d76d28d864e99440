/* Reads jobs from standard input, and answers each with a line.
 * CODE is a count and that many numbers.
 *
 *   g CODE                ground; print the status and the number of actions
 *   e STATES CODE         explore; print the status, and the state's distance and plan
 *   s BUDGET COUNT CODE   search; print the status, the distances, and one state's plan
 *   l CODE                print the state's legal actions
 */
#include <stdio.h>
#include <stdlib.h>

#include "pddl.h"

static int32_t number(void) {
    int value;
    if (scanf("%d", &value) != 1) exit(2);
    return value;
}

static int32_t *room(int32_t count) {
    int32_t *numbers = malloc((size_t)(count > 0 ? count : 0) * sizeof *numbers);
    if (!numbers) exit(2);
    return numbers;
}

static int32_t *code(void) {
    int32_t count = number(), *numbers = room(count);
    for (int32_t at = 0; at < count; at++) numbers[at] = number();
    return numbers;
}

static void print(const int32_t *numbers, int32_t count) {
    for (int32_t at = 0; at < count; at++) printf(" %d", numbers[at]);
}

static void ground(pddl_task **task) {
    int32_t *numbers = code();
    pddl_free_task(*task);
    int status = pddl_ground(numbers, task);
    printf("%d %d", status, *task ? pddl_actions(*task) : 0);
    free(numbers);
}

static void explore(const pddl_task *task) {
    int32_t most = number(), *state = code(), distance;
    pddl_watch watch = {0, 0};
    pddl_space *space;
    printf("%d", pddl_explore(task, most, &watch, &space));
    if (space) {
        pddl_look_up(space, state, &distance, NULL);
        int32_t *plan = room(distance);
        pddl_look_up(space, state, &distance, plan);
        print(&distance, 1);
        print(plan, distance);
        free(plan);
    }
    pddl_free_space(space);
    free(state);
}

static void search(const pddl_task *task) {
    int32_t budget = number(), count = number(), *states = code();
    int32_t *distances = room(count), *plan = count == 1 ? room(budget) : NULL;
    pddl_watch watch = {0, 0};
    for (int32_t at = 0; at < count; at++) distances[at] = PDDL_UNKNOWN;
    printf("%d", pddl_search(task, states, count, budget, &watch, distances, plan));
    print(distances, count);
    if (plan) print(plan, *distances);
    free(plan);
    free(distances);
    free(states);
}

static void legal(const pddl_task *task) {
    int32_t *state = code(), *actions = room(pddl_actions(task)), count;
    printf("%d", pddl_legal(task, state, &count, actions));
    print(actions, count);
    free(actions);
    free(state);
}

int main(void) {
    pddl_task *task = NULL;
    for (char job; scanf(" %c", &job) == 1; puts("")) {
        if (job == 'g') ground(&task);
        if (job == 'e') explore(task);
        if (job == 's') search(task);
        if (job == 'l') legal(task);
    }
    pddl_free_task(task);
    return 0;
}
