/* Reads "g SEED LENGTH" and "s NODES WIDTH CELLS" (floor as '-'), and prints a line for each. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "sokoban.h"

static void print_solution(int distance, const char *moves) {
    printf(" %d %.*s", distance, distance > 0 ? distance : 0, moves);
}

static void solve(const char *text, int width, uint32_t nodes) {
    /* On the heap and of the exact size, so that one byte too far is caught. */
    int size = (int)strlen(text), count = 0, player = 0;
    char *cells = memcpy(malloc(size), text, size), *moves = calloc(SOK_MAX_MOVES, 1);
    uint16_t *boxes = NULL;
    for (int cell = 0; cell < size; cell++) {
        if (strchr("@+", cells[cell])) player = cell;
        if (!strchr("$*", cells[cell])) continue;
        boxes = realloc(boxes, (count + 1) * sizeof *boxes);
        boxes[count++] = (uint16_t)cell;
    }
    sok_board *board = sok_board_new(cells, width, size / width);
    sok_table *table = NULL;
    if (board) {
        printf("%d", sok_deadlock(board, boxes));
        sok_budget budget = {.max_nodes = nodes, .max_bytes = 1 << 30};
        print_solution(sok_a_star(board, boxes, player, &budget, moves), moves);
        print_solution(sok_two_ended(board, NULL, boxes, player, &budget, moves), moves);
        sok_wide_table *wide = NULL;
        sok_wide_table_new(board, &budget, &wide);
        print_solution(sok_two_ended(board, wide, boxes, player, &budget, moves), moves);
        printf(" %d", wide ? sok_wide_table_distance(wide, boxes, player) : SOK_UNKNOWN);
        sok_wide_table_free(wide);
        if (!sok_table_new(board, &table)) {
            print_solution(sok_table_solve(table, boxes, player, moves), moves);
            printf(" %d", sok_table_distance(table, boxes, player));
        }
    }
    puts("");
    sok_table_free(table);
    sok_board_free(board);
    free(boxes);
    free(cells);
    free(moves);
}

int main(void) {
    static char text[4000];
    uint64_t number;
    int size;
    for (char job; scanf(" %c %" SCNu64 " %d", &job, &number, &size) == 3;) {
        char cells[SOK_FRESH_SIDE * SOK_FRESH_SIDE];
        if (job == 's' && scanf("%3999s", text) == 1) solve(text, size, (uint32_t)number);
        else if (sok_generate(number, size, cells)) return 1;
        else printf("%.*s\n", (int)sizeof cells, cells);
    }
    return 0;
}
