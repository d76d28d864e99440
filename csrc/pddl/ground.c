/* Finds the instances of the schemas that could be legal if no action deleted anything.
 *
 * Atoms are taken in the order in which they are found. Each is matched to every condition with its
 * predicate, and the schema's other conditions are joined with the atoms taken so far. So an
 * instance is found once, when the last atom that it needs is taken.
 */
#include <stdlib.h>
#include <string.h>

#include "task.h"

enum { NEEDS, FORBIDS, ADDS, DELETES, PARTS };
enum { UNBOUND = -1, MOST_WORK = 30 * 1000 * 1000 };

typedef struct {
    int32_t parameters;
    const int32_t *part[PARTS];
} schema;

typedef struct {
    pddl_task *task;
    pool *memory;
    const int32_t *code;
    schema *schemas;
    bool *changes; /* for each predicate, whether an action adds or deletes it */

    /* The conditions that the schemas need, numbered together. */
    lists of_schema;
    ints owner, place; /* each one's schema, and its place in the code */
    lists of_predicate;
    bool *is_joined;

    /* The atoms taken so far, in a chain for each predicate and for each of its arguments. */
    key_set chains;
    ints first, length; /* for each chain */
    ints links;         /* pairs of an atom and the next link, or -1 */

    int32_t taken, trigger; /* the latest atom, and the condition that it was matched to */
    int64_t work;
    int32_t *seen; /* for each literal, the last list that it was put in */
    int32_t list;
} grounder;

static void spend(grounder *g, int32_t work) {
    if ((g->work += work) > MOST_WORK) give_up(g->memory, PDDL_TOO_LARGE);
}

const int32_t *read_atom(const pddl_task *task, const int32_t *code, const int32_t *objects,
                         uint64_t *key) {
    int32_t arity = task->arity[*code];
    memset(key, 0, task->atoms.words * sizeof *key);
    for (int32_t at = 0; at <= arity; at++)
        key[at / 4] |= (uint64_t)(code[at] < 0 ? objects[~code[at]] : code[at]) << 16 * (at % 4);
    return code + 1 + arity;
}

static void add_atoms(grounder *g, const int32_t *code, const int32_t *objects) {
    key_set *atoms = &g->task->atoms;
    uint64_t key[ATOM_WORDS];
    for (int32_t left = *code++; left--;) {
        code = read_atom(g->task, code, objects, key);
        set_add(g->memory, atoms, key, hash_of(key, atoms->words));
        if (atoms->count > PDDL_MAX_ATOMS) give_up(g->memory, PDDL_TOO_LARGE);
    }
}

/* Whether one of the atoms has been found, or is missing, and no action can change that. */
static bool has_fixed(grounder *g, const int32_t *code, const int32_t *objects, bool found) {
    uint64_t key[ATOM_WORDS];
    for (int32_t left = *code++; left--;) {
        bool changes = g->changes[*code];
        code = read_atom(g->task, code, objects, key);
        if (found ? !changes && set_find(&g->task->atoms, key) >= 0
                  : set_find(&g->task->atoms, key) < 0)
            return true;
    }
    return false;
}

static void add_instance(grounder *g, int32_t number, const int32_t *objects) {
    const schema *s = &g->schemas[number];
    lists *instances = &g->task->instances;
    spend(g, *s->part[FORBIDS]);
    if (has_fixed(g, s->part[FORBIDS], objects, true)) return;
    for (int part = 0; part < PARTS; part++) spend(g, *s->part[part]);
    if (list_count(instances) == PDDL_MAX_ACTIONS) give_up(g->memory, PDDL_TOO_LARGE);
    push(g->memory, &instances->items, number);
    for (int32_t at = 0; at < s->parameters; at++) push(g->memory, &instances->items, objects[at]);
    end_list(g->memory, instances);
    add_atoms(g, s->part[ADDS], objects);
}

/* Place 0 is the predicate itself, so its chain holds all of the predicate's atoms. */
static uint64_t chain_key(int32_t predicate, int32_t place, int32_t value) {
    return (uint64_t)predicate << 32 | (uint64_t)place << 16 | (uint64_t)value;
}

static void add_to_chains(grounder *g, int32_t atom) {
    const uint64_t *key = key_of(&g->task->atoms, atom);
    int32_t predicate = atom_part(key, 0);
    for (int32_t place = 0; place <= g->task->arity[predicate]; place++) {
        uint64_t name = chain_key(predicate, place, atom_part(key, place));
        int32_t chain = set_add(g->memory, &g->chains, &name, hash_of(&name, 1));
        if ((size_t)chain == g->first.count) {
            push(g->memory, &g->first, -1);
            push(g->memory, &g->length, 0);
        }
        push(g->memory, &g->links, atom);
        push(g->memory, &g->links, g->first.at[chain]);
        g->first.at[chain] = (int32_t)g->links.count - 2;
        g->length.at[chain]++;
    }
}

/* The shortest chain that holds every atom which fits the condition, or -1 if none fits. */
static int32_t candidates(grounder *g, int32_t condition, const int32_t *objects) {
    const int32_t *code = g->code + g->place.at[condition];
    int32_t best = -1, arity = g->task->arity[*code];
    spend(g, 1 + arity);
    for (int32_t place = 0; place <= arity; place++) {
        int32_t value = code[place] < 0 ? objects[~code[place]] : code[place];
        if (value == UNBOUND) continue;
        uint64_t name = chain_key(*code, place, value);
        int32_t chain = set_find(&g->chains, &name);
        if (chain < 0) return -1;
        if (best < 0 || g->length.at[chain] < g->length.at[best]) best = chain;
    }
    return best;
}

/* Matches the atom to the condition, and goes on with the one that has the fewest candidates. */
static void join(grounder *g, int32_t condition, int32_t atom, const int32_t *bound) {
    const int32_t *code = g->code + g->place.at[condition];
    const uint64_t *key = key_of(&g->task->atoms, atom);
    int32_t owner = g->owner.at[condition], objects[PDDL_MAX_ARITY];
    spend(g, 1);
    if (atom == g->taken && condition < g->trigger) return; /* found from that condition */
    memcpy(objects, bound, sizeof objects);
    for (int32_t place = 1; place <= g->task->arity[*code]; place++) {
        int32_t argument = code[place], object = atom_part(key, place);
        if (argument < 0 && objects[~argument] == UNBOUND) objects[~argument] = object;
        if (object != (argument < 0 ? objects[~argument] : argument)) return;
    }

    int32_t next = -1, chain = -1;
    FOR_EACH(other, g->of_schema, owner) {
        if (*other == condition || g->is_joined[*other]) continue;
        int32_t fitting = candidates(g, *other, objects);
        if (fitting < 0) return;
        if (next < 0 || g->length.at[fitting] < g->length.at[chain]) next = *other, chain = fitting;
    }
    if (next < 0) {
        add_instance(g, owner, objects);
        return;
    }
    g->is_joined[condition] = true;
    for (int32_t link = g->first.at[chain]; link >= 0; link = g->links.at[link + 1])
        join(g, next, g->links.at[link], objects);
    g->is_joined[condition] = false;
}

static void find_instances(grounder *g) {
    int32_t unbound[PDDL_MAX_ARITY];
    for (int at = 0; at < PDDL_MAX_ARITY; at++) unbound[at] = UNBOUND;
    for (g->taken = 0; g->taken < g->task->atoms.count; g->taken++) {
        int32_t predicate = atom_part(key_of(&g->task->atoms, g->taken), 0);
        add_to_chains(g, g->taken);
        FOR_EACH(condition, g->of_predicate, predicate) {
            g->trigger = *condition;
            join(g, *condition, g->taken, unbound);
        }
    }
}

static const int32_t *after_atoms(const grounder *g, const int32_t *code) {
    for (int32_t left = *code++; left--;) code += 1 + g->task->arity[*code];
    return code;
}

static const int32_t *read_schemas(grounder *g, const int32_t *code, int32_t predicates) {
    int32_t count = *code++;
    lists predicate_of = new_lists(g->memory);
    g->schemas = pool_zeros(g->memory, (size_t)count, sizeof *g->schemas);
    g->of_schema = new_lists(g->memory);
    for (int32_t number = 0; number < count; number++) {
        g->schemas[number].parameters = *code++;
        for (int part = 0; part < PARTS; part++) {
            g->schemas[number].part[part] = code;
            for (int32_t left = *code++; left--; code += 1 + g->task->arity[*code]) {
                if (part >= ADDS) g->changes[*code] = true;
                if (part != NEEDS) continue;
                push(g->memory, &g->of_schema.items, (int32_t)g->owner.count);
                push(g->memory, &g->owner, number);
                push(g->memory, &g->place, (int32_t)(code - g->code));
                push(g->memory, &predicate_of.items, *code);
                end_list(g->memory, &predicate_of);
            }
        }
        end_list(g->memory, &g->of_schema);
    }
    g->of_predicate = inverted(g->memory, &predicate_of, predicates);
    g->is_joined = pool_zeros(g->memory, g->owner.count, sizeof *g->is_joined);
    return code;
}

/* Lists the atoms that can change, once each. Atoms that never hold are left out too. */
static void push_literals(grounder *g, ints *out, const int32_t *code, const int32_t *objects,
                          int32_t negated, bool unless_opposed) {
    uint64_t key[ATOM_WORDS];
    for (int32_t left = *code++; left--;) {
        bool changes = g->changes[*code];
        code = read_atom(g->task, code, objects, key);
        int32_t atom = changes ? set_find(&g->task->atoms, key) : -1, literal = 2 * atom + negated;
        if (atom < 0 || g->seen[literal] == g->list) continue;
        if (unless_opposed && g->seen[literal ^ 1] == g->list) continue;
        g->seen[literal] = g->list;
        push(g->memory, out, literal);
    }
}

static void list_conditions(grounder *g, const schema *s, const int32_t *objects) {
    lists *conditions = &g->task->conditions;
    g->list++;
    push_literals(g, &conditions->items, s->part[NEEDS], objects, 0, false);
    push_literals(g, &conditions->items, s->part[FORBIDS], objects, 1, false);
    end_list(g->memory, conditions);
}

/* An atom that is both added and deleted holds afterwards. */
static void list_effects(grounder *g, const schema *s, const int32_t *objects) {
    lists *effects = &g->task->effects;
    g->list++;
    push_literals(g, &effects->items, s->part[ADDS], objects, 0, false);
    push_literals(g, &effects->items, s->part[DELETES], objects, 1, true);
    end_list(g->memory, effects);
}

static void ground(pddl_task *task, const int32_t *code) {
    pool *memory = &task->memory;
    grounder g = {.task = task, .memory = memory, .code = code, .chains = new_set(memory, 1)};
    int32_t predicates = *code++, widest = 0;
    int32_t *arity = pool_zeros(memory, (size_t)predicates, sizeof *arity);
    for (int32_t at = 0; at < predicates; at++)
        if ((arity[at] = *code++) > widest) widest = arity[at];
    task->arity = arity;
    task->atoms = new_set(memory, (size_t)widest / 4 + 1);
    task->instances = new_lists(memory);
    task->conditions = new_lists(memory);
    task->effects = new_lists(memory);
    g.changes = pool_zeros(memory, (size_t)predicates, sizeof *g.changes);

    const int32_t *start = read_schemas(&g, code, predicates);
    add_atoms(&g, start, NULL);
    task->starting = task->atoms.count;
    find_instances(&g);

    g.seen = pool_zeros(memory, 2 * (size_t)task->atoms.count, sizeof *g.seen);
    for (int32_t number = 0; number < list_count(&task->instances); number++) {
        const int32_t *instance = task->instances.items.at + task->instances.starts.at[number];
        list_conditions(&g, &g.schemas[*instance], instance + 1);
        list_effects(&g, &g.schemas[*instance], instance + 1);
    }
    schema goal = {.part[NEEDS] = after_atoms(&g, start)};
    goal.part[FORBIDS] = after_atoms(&g, goal.part[NEEDS]);
    list_conditions(&g, &goal, NULL);
    task->is_hopeless = has_fixed(&g, goal.part[NEEDS], NULL, false) ||
                        has_fixed(&g, goal.part[FORBIDS], NULL, true);
    compile_task(task, predicates);
}

int pddl_ground(const int32_t *code, pddl_task **task) {
    if (!(*task = calloc(1, sizeof **task))) return PDDL_NO_MEMORY;
    if (!setjmp((*task)->memory.escape)) ground(*task, code);
    int status = (*task)->memory.status;
    if (status != PDDL_DONE) {
        pddl_free_task(*task);
        *task = NULL;
    }
    return status;
}

void pddl_free_task(pddl_task *task) {
    if (task) pool_free(&task->memory);
    free(task);
}
