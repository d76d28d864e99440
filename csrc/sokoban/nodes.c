#include "nodes.h"

#include <stdlib.h>
#include <string.h>

/* The set is at most half full, and at least a quarter once it has grown. */
enum { FIRST_CAPACITY = 1024, SLOT_BYTES_PER_NODE = 4 * sizeof(uint32_t), MOST_NODES = 1 << 30 };

void sok_nodes_init(nodes *all, size_t words, const sok_budget *budget) {
    all->words = words;
    all->stride = sizeof(node) + words * sizeof(uint64_t);
    uint64_t fit = budget->max_bytes / (all->stride + SLOT_BYTES_PER_NODE);
    if (fit > MOST_NODES) fit = MOST_NODES;
    all->limit = fit < budget->max_nodes ? (uint32_t)fit : budget->max_nodes;
}

void sok_nodes_free(nodes *all) {
    free(all->bytes);
    free(all->slots);
}

uint32_t *sok_nodes_slot(const nodes *all, const node *position) {
    uint64_t hash = position->player;
    for (size_t i = 0; i < all->words; i++) {
        hash = (hash * 0x9e3779b97f4a7c15u) ^ position->boxes[i];
        hash ^= hash >> 32;
    }
    for (uint32_t at = (uint32_t)(hash * 0xbf58476d1ce4e5b9u >> 32);; at++) {
        uint32_t *slot = all->slots + (at & all->slot_mask);
        if (!*slot) return slot;
        const node *other = node_at(all, *slot);
        if (other->player == position->player &&
            !memcmp(other->boxes, position->boxes, all->words * sizeof(uint64_t)))
            return slot;
    }
}

int sok_nodes_reserve(nodes *all, const sok_budget *budget) {
    if (all->count >= all->limit) return SOK_UNKNOWN;
    if (all->count < all->capacity) return 0;
    uint32_t doubled = all->capacity ? 2 * all->capacity : FIRST_CAPACITY;
    all->capacity = doubled < all->limit ? doubled : all->limit;
    char *bytes = realloc(all->bytes, ((size_t)all->capacity + 1) * all->stride);
    if (!bytes) return SOK_NO_MEMORY;
    all->bytes = bytes;
    free(all->slots);
    all->slots = calloc(2 * (size_t)doubled, sizeof *all->slots);
    if (!all->slots) return SOK_NO_MEMORY;
    all->slot_mask = 2 * doubled - 1;
    for (uint32_t index = 1; index <= all->count; index++) {
        if (budget->stop) return SOK_STOPPED;
        if (!node_at(all, index)->superseded) *sok_nodes_slot(all, node_at(all, index)) = index;
    }
    return 0;
}

void sok_nodes_push(nodes *all, uint32_t *slot, int estimate) {
    if (*slot) node_at(all, *slot)->superseded = true;
    *slot = ++all->count;
    node_at(all, *slot)->next = all->buckets[estimate];
    all->buckets[estimate] = *slot;
}

uint32_t sok_nodes_pop(nodes *all) {
    while (all->lowest <= SOK_MAX_MOVES) {
        uint32_t index = all->buckets[all->lowest];
        if (!index) {
            all->lowest++;
            continue;
        }
        all->buckets[all->lowest] = node_at(all, index)->next;
        if (!node_at(all, index)->superseded) return index;
    }
    return 0;
}
