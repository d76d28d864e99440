/* Exact distance to mate in small chess endings, from tables built backward from the mates.
 *
 * A square is 8 * rank + file, so a1 is 0 and h8 is 63. Men are FEN letters: capitals for White.
 * A value is the number of plies to mate with best play, for the side to move: odd if it wins,
 * even if it loses, and 0 if it is mated. The tables know no castling, repetition or move clock.
 * There are no globals, and a built table never changes, so threads may share it. Its bytes are
 * the same on every machine.
 */
#ifndef CHESS_H
#define CHESS_H

#include <stddef.h>
#include <stdint.h>

/* An ending turns only into those before it, and into the dead draws KK, KBK and KNK. */
enum { CHESS_KQK, CHESS_KRK, CHESS_KPK, CHESS_KBBK, CHESS_KBNK, CHESS_KQKR, CHESS_ENDINGS };
enum { CHESS_MAX_MEN = 4 };

/* What stands in place of a value. ILLEGAL: the side that is not to move is in check. */
enum { CHESS_NO_TABLE = 253, CHESS_DRAW = 254, CHESS_ILLEGAL = 255 };

enum { CHESS_BUILT = 0, CHESS_STOPPED = 1, CHESS_NO_MEMORY = 2, CHESS_LACKS_TABLE = 3 };

/* Each ending's table, or NULL. */
typedef struct {
    const uint8_t *of[CHESS_ENDINGS];
} chess_tables;

/* Another thread may read `ply` to follow a build, and set `stop` to end it. */
typedef struct {
    volatile int ply;
    volatile int stop;
} chess_watch;

size_t chess_table_bytes(int ending);

/* Fills `table`, which holds chess_table_bytes(ending). `smaller` must hold KQK and KRK for KPK
 * and KQKR. Takes up to 5 MB of memory beside the tables. */
int chess_build(int ending, const chess_tables *smaller, uint8_t *table, chess_watch *watch);

/* The value of a position whose men are in any order, with either colour as the stronger side.
 * `squares` has one square below 64 for each letter of `men`. */
int chess_probe(const chess_tables *tables, const char *men, const uint8_t *squares,
                int black_to_move);

/* The ending's men, with White as the stronger side, in the order that chess_list uses. */
const char *chess_men(int ending);

/* Counts the positions of one value, of which mirror images count once. Writes the first
 * `capacity` to `squares`, in a fixed order, with CHESS_MAX_MEN bytes for each. */
size_t chess_list(int ending, const uint8_t *table, int black_to_move, int value,
                  uint8_t *squares, size_t capacity);

#endif
