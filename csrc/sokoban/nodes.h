/* The positions that A* has met: a hash set, and a queue with a bucket for each estimate. */
#ifndef SOKOBAN_NODES_H
#define SOKOBAN_NODES_H

#include <stdbool.h>
#include <stddef.h>

#include "sokoban.h"

/* A position just after a push, or the start. Nodes count from 1, so that 0 means none. */
typedef struct {
    uint32_t parent, next; /* `next` chains the nodes of one bucket */
    uint16_t moves, player;
    uint8_t direction;
    bool superseded;  /* a shorter way here was found later */
    uint64_t boxes[]; /* a bit for each live cell */
} node;

typedef struct {
    char *bytes;
    size_t words, stride;
    uint32_t count, capacity, limit;
    uint32_t *slots, slot_mask;
    uint32_t buckets[SOK_MAX_MOVES + 1];
    int lowest; /* no bucket below this one holds a node */
} nodes;

static inline node *node_at(const nodes *all, uint32_t index) {
    return (node *)(all->bytes + index * all->stride);
}

/* `all` starts zeroed. */
void sok_nodes_init(nodes *all, size_t words, const sok_budget *budget);
void sok_nodes_free(nodes *all);

/* Makes room to draft the node at `count + 1`, which may move all nodes.
 * Returns 0, SOK_UNKNOWN at the limit, SOK_NO_MEMORY or SOK_STOPPED. */
int sok_nodes_reserve(nodes *all, const sok_budget *budget);

/* The slot that holds the best node for this position, or holds 0 if it is new. */
uint32_t *sok_nodes_slot(const nodes *all, const node *position);

/* Keeps the drafted node. */
void sok_nodes_push(nodes *all, uint32_t *slot, int estimate);

/* Takes a node of the lowest estimate, the newest first. Returns 0 if none is left. */
uint32_t sok_nodes_pop(nodes *all);

#endif
