/* The baseline: plain retrograde analysis, with a byte for each of 2 x 64^men positions.
 *
 * It counts each position's moves once, and then takes moves back from the positions that were
 * settled at the last ply. It uses no symmetry and shares no code with csrc/chess, so it also
 * checks every entry of the product's tables. Only White may have a pawn.
 */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { MEN = 4, MOST_TARGETS = 27, NONE = 253, DRAW = 254, ILLEGAL = 255 };

typedef struct {
    char men[MEN + 1];
    uint8_t squares[MEN];
    int count, black_to_move;
} position;

static struct {
    char men[MEN + 1];
    uint8_t *values;
} solved[16];

const uint8_t *plain_solve(const char *men);

static int is_black(char man) { return man >= 'a'; }

static size_t index_of(const position *p) {
    size_t index = (size_t)p->black_to_move;
    for (int man = 0; man < p->count; man++) index = index * 64 + p->squares[man];
    return index;
}

static void place(position *p, size_t index) {
    for (int man = p->count - 1; man >= 0; man--, index /= 64) p->squares[man] = index % 64;
    p->black_to_move = (int)index;
}

static int man_on(const position *p, int square) {
    for (int man = 0; man < p->count; man++)
        if (p->squares[man] == square) return man;
    return -1;
}

static int attacks(const position *p, int man, int target) {
    int from = p->squares[man], files = target % 8 - from % 8, ranks = target / 8 - from / 8;
    int straight = !files || !ranks, diagonal = abs(files) == abs(ranks);
    switch (p->men[man] & ~0x20) {
    case 'K': return abs(files) <= 1 && abs(ranks) <= 1;
    case 'N': return abs(files * ranks) == 2;
    case 'P': return abs(files) == 1 && ranks == 1;
    case 'R': diagonal = 0; break;
    case 'B': straight = 0; break;
    }
    if (!straight && !diagonal) return 0;
    int step = 8 * ((ranks > 0) - (ranks < 0)) + (files > 0) - (files < 0);
    for (int at = from + step; at != target; at += step)
        if (man_on(p, at) >= 0) return 0;
    return 1;
}

static int in_check(const position *p, int black) {
    int king = p->squares[strchr(p->men, black ? 'k' : 'K') - p->men];
    for (int man = 0; man < p->count; man++)
        if (is_black(p->men[man]) != black && attacks(p, man, king)) return 1;
    return 0;
}

static int is_legal(const position *p) {
    for (int man = 0; man < p->count; man++) {
        if (man_on(p, p->squares[man]) != man) return 0;
        if (p->men[man] == 'P' && (p->squares[man] < 8 || p->squares[man] >= 56)) return 0;
    }
    return !in_check(p, !p->black_to_move);
}

/* Where a man can go, with the first taken square of each line. `way` is -1 to take a move back. */
static int targets(const position *p, int man, int way, int *found) {
    static const int files[] = {0, 0, 1, -1, 1, -1, 1, -1, 1, -1, 1, -1, 2, -2, 2, -2};
    static const int ranks[] = {1, -1, 0, 0, 1, 1, -1, -1, 2, 2, -2, -2, 1, 1, -1, -1};
    int kind = p->men[man] & ~0x20, from = p->squares[man], count = 0;
    if (kind == 'P') {
        int steps = from / 8 == (way > 0 ? 1 : 3) ? 2 : 1;
        for (int to = from + 8 * way; steps-- && man_on(p, to) < 0; to += 8 * way)
            found[count++] = to;
        return count;
    }
    int first = kind == 'N' ? 8 : kind == 'B' ? 4 : 0, end = kind == 'N' ? 16 : kind == 'R' ? 4 : 8;
    for (int line = first; line < end; line++)
        for (int file = from % 8 + files[line], rank = from / 8 + ranks[line];
             !((file | rank) & ~7); file += files[line], rank += ranks[line]) {
            found[count++] = 8 * rank + file;
            if (kind == 'K' || kind == 'N' || man_on(p, 8 * rank + file) >= 0) break;
        }
    return count;
}

static int merit(int value) {
    return value == NONE ? -999 : value == DRAW ? 0 : value % 2 ? DRAW - value : value - DRAW;
}

/* Keeps the better of `best` and a capture or promotion that leads to `after`. */
static void convert(const position *after, uint8_t *best) {
    int reply = plain_solve(after->men)[index_of(after)];
    int value = reply == DRAW ? DRAW : reply + 1;
    if (reply != ILLEGAL && merit(value) > merit(*best)) *best = (uint8_t)value;
}

/* Returns the number of quiet moves, and sets `best` to the best capture or promotion. */
static int survey(const position *p, const uint8_t *values, uint8_t *best) {
    int quiet = 0, found[MOST_TARGETS];
    for (int man = 0; man < p->count; man++) {
        if (is_black(p->men[man]) != p->black_to_move) continue;
        for (int left = targets(p, man, 1, found); left--;) {
            position after = *p;
            int victim = man_on(p, found[left]);
            after.squares[man] = (uint8_t)found[left];
            after.black_to_move ^= 1;
            if (victim >= 0) {
                if (is_black(p->men[victim]) == p->black_to_move) continue;
                size_t later = (size_t)(--after.count - victim);
                memmove(after.squares + victim, after.squares + victim + 1, later);
                memmove(after.men + victim, after.men + victim + 1, later + 1);
                convert(&after, best);
            } else if (p->men[man] == 'P' && found[left] >= 56) {
                for (const char *piece = "QRBN"; *piece; piece++) {
                    after.men[man] = *piece;
                    convert(&after, best);
                }
            } else {
                quiet += values[index_of(&after)] != ILLEGAL;
            }
        }
    }
    if (!quiet && *best == NONE && !in_check(p, p->black_to_move)) *best = DRAW;
    return quiet;
}

/* Tells each position that leads to `p` that `p` is settled at this ply. */
static void take_back(const position *p, int ply, uint8_t *values, uint8_t *open_moves) {
    int found[MOST_TARGETS];
    for (int man = 0; man < p->count; man++) {
        if (is_black(p->men[man]) == p->black_to_move) continue;
        position before = *p;
        before.black_to_move ^= 1;
        for (int left = targets(p, man, -1, found); left--;) {
            before.squares[man] = (uint8_t)found[left];
            size_t index = index_of(&before);
            if (values[index] != DRAW) continue;
            if (ply % 2) open_moves[index]--;
            else values[index] = (uint8_t)(ply + 1);
        }
    }
}

static position empty_position(const char *men) {
    position p = {.count = (int)strlen(men)};
    strcpy(p.men, men);
    return p;
}

static uint8_t *analyse(const char *men) {
    position p = empty_position(men);
    size_t size = (size_t)2 << 6 * p.count;
    uint8_t *values = malloc(size), *open_moves = malloc(size), *best = malloc(size);
    if (!values || !open_moves || !best) abort();
    memset(best, NONE, size);
    for (size_t at = 0; at < size; at++) {
        place(&p, at);
        values[at] = is_legal(&p) ? DRAW : ILLEGAL;
    }
    int last_ply = 0;
    for (size_t at = 0; at < size; at++) {
        if (values[at] == ILLEGAL) continue;
        place(&p, at);
        open_moves[at] = (uint8_t)survey(&p, values, &best[at]);
        if (best[at] < NONE && best[at] > last_ply) last_ply = best[at];
    }
    for (int ply = 0; ply <= last_ply; ply++)
        for (size_t at = 0; at < size; at++) {
            if (values[at] == DRAW) {
                int hopeless = best[at] == NONE || (best[at] % 2 == 0 && best[at] <= ply);
                if (ply % 2 ? best[at] == ply : !open_moves[at] && hopeless)
                    values[at] = (uint8_t)ply;
            }
            if (values[at] != ply) continue;
            place(&p, at);
            take_back(&p, ply, values, open_moves);
            if (last_ply == ply) last_ply++;
        }
    free(open_moves);
    free(best);
    return values;
}

const uint8_t *plain_solve(const char *men) {
    int slot = 0;
    for (; solved[slot].men[0]; slot++)
        if (!strcmp(solved[slot].men, men)) return solved[slot].values;
    strcpy(solved[slot].men, men);
    return solved[slot].values = analyse(men);
}

typedef int probe(const void *tables, const char *men, const uint8_t *squares, int black_to_move);

/* The number of positions to which another solver gives another value. */
long plain_differences(const char *men, probe *other, const void *tables) {
    const uint8_t *values = plain_solve(men);
    position p = empty_position(men);
    long differences = 0;
    for (size_t at = 0; at < (size_t)2 << 6 * p.count; at++) {
        place(&p, at);
        differences += other(tables, men, p.squares, p.black_to_move) != values[at];
    }
    return differences;
}
