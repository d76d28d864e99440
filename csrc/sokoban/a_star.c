#include "a_star.h"

#include <stdlib.h>
#include <string.h>

#include "matching.h"
#include "nodes.h"

/* A node of a large, crowded board can take a million steps, so steps are rationed as well. */
enum { STEPS_PER_NODE = 400 };

typedef struct {
    const sok_board *board;
    const guide *guide; /* or NULL */
    sok_budget *budget;
    nodes nodes;
    uint64_t work;
    bool cut; /* a path was dropped for its length, so an empty queue proves nothing */
    uint16_t bit_of[MAX_CELLS], cell_of[MAX_CELLS];
    /* The position in hand. */
    uint16_t boxes[MAX_CELLS], walk[MAX_CELLS];
    bool box_at[MAX_CELLS];
    matching matching;
} search;

static void flip(const search *s, node *position, int cell) {
    position->boxes[s->bit_of[cell] / 64] ^= (uint64_t)1 << (s->bit_of[cell] % 64);
}

/* Unpack a node, and find how far the player must walk to each cell. */
static void take_up(search *s, const node *position) {
    const sok_board *board = s->board;
    int count = 0;
    memset(s->box_at, 0, (size_t)board->cells);
    for (size_t word = 0; word < s->nodes.words; word++)
        for (uint64_t bits = position->boxes[word]; bits; bits &= bits - 1) {
            s->boxes[count] = s->cell_of[word * 64 + __builtin_ctzll(bits)];
            s->box_at[s->boxes[count++]] = true;
        }

    uint16_t queue[MAX_CELLS];
    bool closed[MAX_CELLS];
    int queued = 1;
    memset(s->walk, 0xff, board->cells * sizeof *s->walk);
    memcpy(closed, board->wall, (size_t)board->cells);
    for (int i = 0; i < count; i++) closed[s->boxes[i]] = true;
    queue[0] = position->player;
    closed[position->player] = true;
    for (int i = 0, walked = 0; i < queued; walked++)
        for (int end = queued; i < end; i++) {
            int cell = queue[i];
            s->walk[cell] = (uint16_t)walked;
            /* No branch, since none could be predicted: a closed cell is queued but not counted. */
            for (int d = 0; d < 4; d++) {
                int next = cell + board->step[d];
                queue[queued] = (uint16_t)next;
                queued += !closed[next];
                closed[next] = true;
            }
        }
    s->work += 4 * (uint64_t)queued + s->nodes.words;
}

/* The bound on the moves that remain once box `box` stands at `to`. */
static int bound_after(search *s, int box, int to) {
    int from = s->boxes[box], bound = SOK_UNSOLVABLE;
    s->boxes[box] = (uint16_t)to, s->box_at[from] = false, s->box_at[to] = true;
    if (!sok_frozen(s->board, s->box_at, to, &s->work))
        bound = sok_match_again(s->board, s->boxes, &s->matching, box, &s->work);
    s->boxes[box] = (uint16_t)from, s->box_at[from] = true, s->box_at[to] = false;
    return bound;
}

static bool is_allowed(search *s, int box, int to, int moves) {
    int from = s->boxes[box];
    s->boxes[box] = (uint16_t)to;
    bool allowed = s->guide->is_on_the_way(s->guide->context, s->boxes, from, moves);
    s->boxes[box] = (uint16_t)from;
    return allowed;
}

static int try_push(search *s, uint32_t parent, int box, int direction) {
    int from = s->boxes[box], step = s->board->step[direction], to = from + step;
    if (s->walk[from - step] == FAR || !s->board->live[to] || s->box_at[to]) return 0;
    int moves = node_at(&s->nodes, parent)->moves + s->walk[from - step] + 1;
    if (s->guide && !is_allowed(s, box, to, moves)) return 0;
    int status = sok_nodes_reserve(&s->nodes, s->budget);
    if (status) return status;

    node *child = node_at(&s->nodes, s->nodes.count + 1);
    memcpy(child, node_at(&s->nodes, parent), s->nodes.stride);
    flip(s, child, from);
    flip(s, child, to);
    child->parent = parent;
    child->player = (uint16_t)from;
    child->direction = (uint8_t)direction;
    child->moves = (uint16_t)moves;
    s->work += s->nodes.words;

    uint32_t *slot = sok_nodes_slot(&s->nodes, child);
    if (*slot && node_at(&s->nodes, *slot)->moves <= child->moves) return 0;
    int bound = bound_after(s, box, to);
    if (bound == SOK_UNSOLVABLE) return 0;
    if (child->moves + bound > SOK_MAX_MOVES) s->cut = true;
    else sok_nodes_push(&s->nodes, slot, child->moves + bound);
    return 0;
}

/* Write the moves from the last to the first: each push, then the walk that led to it. */
static int write_moves(search *s, const node *goal, char *moves) {
    const int *step = s->board->step;
    for (const node *at = goal; at->parent; at = node_at(&s->nodes, at->parent)) {
        take_up(s, node_at(&s->nodes, at->parent));
        int end = at->moves;
        moves[--end] = LETTERS[at->direction];
        for (int cell = at->player - step[at->direction]; s->walk[cell];) {
            int d = 0;
            while (s->walk[cell - step[d]] != s->walk[cell] - 1) d++;
            moves[--end] = LETTERS[d];
            cell -= step[d];
        }
    }
    return goal->moves;
}

static int run(search *s, uint64_t max_work, char *moves) {
    for (uint32_t index; (index = sok_nodes_pop(&s->nodes));) {
        if (s->budget->stop) return SOK_STOPPED;
        s->budget->nodes = s->nodes.count;
        take_up(s, node_at(&s->nodes, index));
        int bound = sok_match_all(s->board, s->boxes, &s->matching, &s->work);
        if (bound == SOK_UNSOLVABLE) continue;
        /* Pushes differ in cost, so the first goal to be queued need not be the nearest. */
        if (bound == 0) return write_moves(s, node_at(&s->nodes, index), moves);
        for (int push = 0; push < 4 * s->board->targets; push++) {
            if (s->work > max_work) return SOK_UNKNOWN;
            int status = try_push(s, index, push / 4, push % 4);
            if (status) return status;
        }
    }
    return s->cut ? SOK_UNKNOWN : SOK_UNSOLVABLE;
}

static int queue_start(search *s, const uint16_t *boxes, int player) {
    int status = sok_nodes_reserve(&s->nodes, s->budget);
    if (status) return status;
    node *start = memset(node_at(&s->nodes, 1), 0, s->nodes.stride);
    start->player = (uint16_t)player;
    for (int i = 0; i < s->board->targets; i++) flip(s, start, boxes[i]);
    sok_nodes_push(&s->nodes, sok_nodes_slot(&s->nodes, start), 0);
    return 0;
}

int sok_guided_a_star(const sok_board *board, const guide *by, const uint16_t *boxes, int player,
                      sok_budget *budget, char *moves) {
    if (sok_deadlock(board, boxes)) return SOK_UNSOLVABLE;
    search *s = calloc(1, sizeof *s);
    if (!s) return SOK_NO_MEMORY;
    s->board = board, s->guide = by, s->budget = budget;
    uint16_t live = 0;
    for (uint16_t cell = 0; cell < board->cells; cell++)
        if (board->live[cell]) s->cell_of[live] = cell, s->bit_of[cell] = live++;
    sok_nodes_init(&s->nodes, (live + 63u) / 64, budget);

    int result = queue_start(s, boxes, player);
    if (!result) result = run(s, (uint64_t)budget->max_nodes * STEPS_PER_NODE, moves);
    sok_nodes_free(&s->nodes);
    free(s);
    return result;
}

int sok_a_star(const sok_board *board, const uint16_t *boxes, int player, sok_budget *budget,
               char *moves) {
    return sok_guided_a_star(board, NULL, boxes, player, budget, moves);
}
