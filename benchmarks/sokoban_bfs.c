/* The baseline: breadth-first search over moves, with dead squares and a flat visited array.
 * It shares no code with the product. For Boxoban's shape only: 10x10, with four boxes. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { CELLS = 100, BOXES = 4 };
static const int STEPS[4] = {-10, 10, -1, 1};

typedef struct {
    uint32_t layout;     /* the rank of the boxes among all sets of four live cells */
    uint8_t box[BOXES];  /* ascending */
    uint8_t player;
} state;

typedef struct {
    uint8_t live[CELLS], floor_index[CELLS];
    uint32_t weight[BOXES][CELLS], floors, layouts;
} level;

static uint32_t choose(uint32_t n, uint32_t k) {
    return k == 0 ? 1 : n < k ? 0 : choose(n - 1, k - 1) * n / k;
}

static uint32_t rank(const level *l, const uint8_t *box) {
    return l->weight[0][box[0]] + l->weight[1][box[1]] + l->weight[2][box[2]] +
           l->weight[3][box[3]];
}

static void prepare(level *l, const char *cells, const uint8_t *targets) {
    uint8_t queue[CELLS];
    int queued = 0;
    for (; queued < BOXES; queued++) l->live[queue[queued] = targets[queued]] = 1;
    for (int i = 0; i < queued; i++)
        for (int d = 0; d < 4; d++) {
            int to = queue[i] + STEPS[d];
            if (cells[to] != '#' && cells[to + STEPS[d]] != '#' && !l->live[to])
                l->live[queue[queued++] = (uint8_t)to] = 1;
        }
    uint32_t lives = 0;
    for (int cell = 0; cell < CELLS; cell++) {
        if (cells[cell] != '#') l->floor_index[cell] = (uint8_t)l->floors++;
        if (!l->live[cell]) continue;
        for (uint32_t k = 0; k < BOXES; k++) l->weight[k][cell] = choose(lives, k + 1);
        lives++;
    }
    l->layouts = choose(lives, BOXES);
}

static int box_at(const state *s, int cell) {
    return (s->box[0] == cell) | (s->box[1] == cell) | (s->box[2] == cell) | (s->box[3] == cell);
}

static void push(const level *l, state *s, int from, int to) {
    int i = 0;
    while (s->box[i] != from) i++;
    for (; i > 0 && s->box[i - 1] > to; i--) s->box[i] = s->box[i - 1];
    for (; i < BOXES - 1 && s->box[i + 1] < to; i++) s->box[i] = s->box[i + 1];
    s->box[i] = (uint8_t)to;
    s->layout = rank(l, s->box);
}

static int run(const level *l, const char *cells, uint32_t goal, state *queue, uint8_t *seen) {
    size_t head = 0, tail = 1;
    seen[queue->layout * l->floors + l->floor_index[queue->player]] = 1;
    for (int depth = 1; head < tail; depth++)
        for (size_t end = tail; head < end; head++)
            for (int d = 0; d < 4; d++) {
                state next = queue[head];
                int to = next.player + STEPS[d], beyond = to + STEPS[d];
                if (cells[to] == '#') continue;
                if (box_at(&next, to)) {
                    if (!l->live[beyond] || box_at(&next, beyond)) continue;
                    push(l, &next, to, beyond);
                    if (next.layout == goal) return depth;
                }
                uint8_t *mark = seen + next.layout * l->floors + l->floor_index[to];
                if (*mark) continue;
                *mark = 1;
                next.player = (uint8_t)to;
                queue[tail++] = next;
            }
    return -1;
}

/* The queue is the caller's, so that its pages are not faulted in again for each level. */
int plain_bfs(const char *cells, void *queue) {
    state start = {0};
    level l = {0};
    uint8_t targets[BOXES];
    for (int cell = 0, boxes = 0, found = 0; cell < CELLS; cell++) {
        if (strchr("$*", cells[cell])) start.box[boxes++] = (uint8_t)cell;
        if (strchr(".*+", cells[cell])) targets[found++] = (uint8_t)cell;
        if (strchr("@+", cells[cell])) start.player = (uint8_t)cell;
    }
    prepare(&l, cells, targets);
    start.layout = rank(&l, start.box);
    uint8_t *seen = calloc(l.layouts, l.floors);
    if (!seen) abort();
    *(state *)queue = start;
    int moves = run(&l, cells, rank(&l, targets), queue, seen);
    free(seen);
    return moves;
}
