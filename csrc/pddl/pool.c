#include "pool.h"

#include <stdlib.h>

#include "pddl.h"

enum { MOST_BYTES = 800 * 1000 * 1000, FIRST_ROOM = 64 };

/* The header of an allocation. Its size keeps the data aligned, and the same on every machine. */
struct block {
    _Alignas(16) struct block *next;
    size_t bytes;
};

void give_up(pool *memory, int status) {
    memory->status = status;
    longjmp(memory->escape, 1);
}

/* A pool holds a few dozen blocks, so a walk is cheap. */
static struct block **link_to(pool *memory, void *data) {
    struct block **link = &memory->blocks;
    while (*link + 1 != data) link = &(*link)->next;
    return link;
}

static size_t checked_bytes(pool *memory, size_t count, size_t size, size_t freed) {
    if (count > (MOST_BYTES - memory->bytes + freed) / size) give_up(memory, PDDL_TOO_LARGE);
    return count * size;
}

void *pool_zeros(pool *memory, size_t count, size_t size) {
    size_t bytes = checked_bytes(memory, count, size, 0);
    struct block *block = calloc(1, sizeof *block + bytes);
    if (!block) give_up(memory, PDDL_NO_MEMORY);
    *block = (struct block){memory->blocks, bytes};
    memory->blocks = block;
    memory->bytes += bytes;
    return block + 1;
}

void *pool_grow(pool *memory, void *data, size_t *room, size_t count, size_t size) {
    if (count <= *room) return data;
    size_t wanted = count + count / 2 + FIRST_ROOM;
    struct block **link = link_to(memory, data ? data : pool_zeros(memory, 0, 1));
    size_t bytes = checked_bytes(memory, wanted, size, (*link)->bytes);
    struct block *block = realloc(*link, sizeof *block + bytes);
    if (!block) give_up(memory, PDDL_NO_MEMORY);
    memory->bytes += bytes - block->bytes;
    block->bytes = bytes;
    *link = block;
    *room = wanted;
    return block + 1;
}

void pool_drop(pool *memory, void *data) {
    struct block **link = link_to(memory, data), *block = *link;
    *link = block->next;
    memory->bytes -= block->bytes;
    free(block);
}

void pool_free(pool *memory) {
    while (memory->blocks) pool_drop(memory, memory->blocks + 1);
}

lists new_lists(pool *memory) {
    lists all = {.items.at = pool_zeros(memory, 0, 1)};
    end_list(memory, &all);
    return all;
}

void drop_lists(pool *memory, lists *all) {
    pool_drop(memory, all->items.at);
    pool_drop(memory, all->starts.at);
}

static ints zeros(pool *memory, size_t count) {
    return (ints){pool_zeros(memory, count, sizeof(int32_t)), count, count};
}

lists inverted(pool *memory, const lists *all, int32_t items) {
    lists holders = {.items = zeros(memory, all->items.count)};
    holders.starts = zeros(memory, (size_t)items + 1);
    int32_t *starts = holders.starts.at;
    for (size_t at = 0; at < all->items.count; at++) starts[all->items.at[at]]++;
    for (int32_t item = 0; item < items; item++) starts[item + 1] += starts[item];
    for (int32_t number = list_count(all); number--;)
        FOR_EACH(item, *all, number) holders.items.at[--starts[*item]] = number;
    return holders;
}

key_set new_set(pool *memory, size_t words) {
    key_set set = {.words = words, .room = FIRST_ROOM, .mask = 2 * FIRST_ROOM - 1};
    set.keys = pool_zeros(memory, set.room, words * sizeof *set.keys);
    set.slots = pool_zeros(memory, 2 * set.room, sizeof *set.slots);
    return set;
}

void widen_set(pool *memory, key_set *set) {
    size_t old_slots = (size_t)set->mask + 1;
    if ((size_t)set->count >= old_slots / 2) {
        uint64_t *old = set->slots;
        set->slots = pool_zeros(memory, 2 * old_slots, sizeof *old);
        set->mask = (uint32_t)(2 * old_slots - 1);
        for (size_t from = 0; from < old_slots; from++) {
            if (!old[from]) continue;
            uint32_t to = (uint32_t)(old[from] >> 32);
            while (set->slots[to & set->mask]) to++;
            set->slots[to & set->mask] = old[from];
        }
        pool_drop(memory, old);
    }
    /* The room grows by half, so the slots are never more than three quarters full. */
    size_t size = set->words * sizeof *set->keys;
    set->keys = pool_grow(memory, set->keys, &set->room, set->room + 1, size);
}
