/* Memory with one owner and one limit, and the containers that live in it.
 *
 * No function here returns a failure. It jumps to the pool's `escape` with a status, and whoever
 * set that frees the pool.
 */
#ifndef PDDL_POOL_H
#define PDDL_POOL_H

#include <setjmp.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    struct block *blocks;
    size_t bytes;
    int status;
    jmp_buf escape;
} pool;

_Noreturn void give_up(pool *memory, int status);
void *pool_zeros(pool *memory, size_t count, size_t size);
void pool_drop(pool *memory, void *data);
void pool_free(pool *memory);

/* Returns `data`, which may be NULL, with room for at least `count` items. */
void *pool_grow(pool *memory, void *data, size_t *room, size_t count, size_t size);

typedef struct {
    int32_t *at;
    size_t count, room;
} ints;

static inline void push(pool *memory, ints *list, int32_t value) {
    if (list->count == list->room)
        list->at = pool_grow(memory, list->at, &list->room, list->count + 1, sizeof value);
    list->at[list->count++] = value;
}

/* Numbered lists, end to end. Push to `items`, and then end the list. */
typedef struct {
    ints items, starts;
} lists;

#define FOR_EACH(item, all, number)                                                   \
    for (const int32_t *item = (all).items.at + (all).starts.at[number],              \
                       *item##_end = (all).items.at + (all).starts.at[(number) + 1];  \
         item < item##_end; item++)

lists new_lists(pool *memory);
void drop_lists(pool *memory, lists *all);

static inline void end_list(pool *memory, lists *all) {
    push(memory, &all->starts, (int32_t)all->items.count);
}

static inline int32_t list_count(const lists *all) { return (int32_t)all->starts.count - 1; }

static inline int32_t list_size(const lists *all, int32_t number) {
    return all->starts.at[number + 1] - all->starts.at[number];
}

/* For each item below `items`, the numbers of the lists that hold it. */
lists inverted(pool *memory, const lists *all, int32_t items);

/* Numbers keys of a fixed number of words, from 0, in the order in which they are added. */
typedef struct {
    size_t words, room;
    uint64_t *keys;
    uint64_t *slots; /* a key's hash above its number + 1, or 0 */
    uint32_t mask;
    int32_t count;
} key_set;

key_set new_set(pool *memory, size_t words);
void widen_set(pool *memory, key_set *set);

static inline const uint64_t *key_of(const key_set *set, int32_t number) {
    return set->keys + (size_t)number * set->words;
}

static inline uint32_t hash_of(const uint64_t *key, size_t words) {
    uint64_t hash = 0;
    for (size_t word = 0; word < words; word++) {
        hash = (hash ^ key[word]) * 0x9E3779B97F4A7C15u;
        hash ^= hash >> 32;
    }
    return (uint32_t)(hash * 0xD6E8FEB86659FD93u >> 32);
}

static inline uint64_t *slot_of(const key_set *set, const uint64_t *key, uint32_t hash) {
    for (uint32_t at = hash;; at++) {
        uint64_t *slot = &set->slots[at & set->mask];
        if (!*slot) return slot;
        if (*slot >> 32 != hash) continue;
        const uint64_t *held = key_of(set, (int32_t)(uint32_t)*slot - 1);
        size_t word = 0;
        while (word < set->words && held[word] == key[word]) word++;
        if (word == set->words) return slot;
    }
}

/* The key's number, or -1. */
static inline int32_t set_find(const key_set *set, const uint64_t *key) {
    return (int32_t)(uint32_t)*slot_of(set, key, hash_of(key, set->words)) - 1;
}

/* The key's number. Adding a key may move all of them. */
static inline int32_t set_add(pool *memory, key_set *set, const uint64_t *key, uint32_t hash) {
    uint64_t *slot = slot_of(set, key, hash);
    if (*slot) return (int32_t)(uint32_t)*slot - 1;
    uint64_t *held = set->keys + (size_t)set->count * set->words;
    for (size_t word = 0; word < set->words; word++) held[word] = key[word];
    *slot = (uint64_t)hash << 32 | (uint32_t)++set->count;
    if ((size_t)set->count == set->room) widen_set(memory, set);
    return set->count - 1;
}

#endif
