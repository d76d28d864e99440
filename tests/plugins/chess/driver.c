/* Reads jobs from standard input, and answers each with a line.
 *
 *   b ENDING                    build; print the status and the sum of the table's bytes
 *   l ENDING BLACK VALUE        print the number of distinct positions
 *   p MEN BLACK SQUARE...       print the position's value
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "chess.h"

static int number(void) {
    int value;
    if (scanf("%d", &value) != 1) exit(2);
    return value;
}

static void build(chess_tables *tables, uint8_t **owned) {
    int ending = number();
    size_t bytes = chess_table_bytes(ending), sum = 0;
    chess_watch watch = {0, 0};
    free(owned[ending]);
    if (!(owned[ending] = calloc(bytes, 1))) exit(2);
    int status = chess_build(ending, tables, owned[ending], &watch);
    tables->of[ending] = status == CHESS_BUILT ? owned[ending] : NULL;
    for (size_t at = 0; at < bytes; at++) sum += owned[ending][at];
    printf("%d %zu\n", status, sum);
}

static void list(const chess_tables *tables) {
    int ending = number(), black = number(), value = number();
    uint8_t two[2 * CHESS_MAX_MEN];
    printf("%zu\n", chess_list(ending, tables->of[ending], black, value, two, 2));
}

static void probe(const chess_tables *tables) {
    char men[33];
    uint8_t squares[32];
    if (scanf("%32s", men) != 1) exit(2);
    int black = number();
    for (size_t man = 0; man < strlen(men); man++) squares[man] = (uint8_t)number();
    printf("%d\n", chess_probe(tables, men, squares, black));
}

int main(void) {
    chess_tables tables = {{NULL}};
    uint8_t *owned[CHESS_ENDINGS] = {NULL};
    for (char job; scanf(" %c", &job) == 1;) {
        if (job == 'b') build(&tables, owned);
        if (job == 'l') list(&tables);
        if (job == 'p') probe(&tables);
    }
    for (int ending = 0; ending < CHESS_ENDINGS; ending++) free(owned[ending]);
    return 0;
}
