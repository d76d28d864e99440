#include "board.h"

#include <stdlib.h>
#include <string.h>

static bool is_target(char cell) { return cell == '.' || cell == '*' || cell == '+'; }

static bool is_walled(const char *cells, int width, int height) {
    for (int column = 0; column < width; column++)
        if (cells[column] != '#' || cells[(height - 1) * width + column] != '#') return false;
    for (int row = 0; row < height; row++)
        if (cells[row * width] != '#' || cells[row * width + width - 1] != '#') return false;
    return true;
}

/* Pull a lone box away from its target, with a player who can stand wherever there is floor. */
static void measure_pushes(sok_board *board, int target_cell, int target) {
    uint16_t *pushes = board->pushes + target, queue[MAX_CELLS];
    int stride = board->targets, queued = 1;
    queue[0] = (uint16_t)target_cell;
    pushes[target_cell * stride] = 0;
    for (int i = 0; i < queued; i++) {
        int cell = queue[i];
        board->live[cell] = true;
        for (int d = 0; d < 4; d++) {
            int next = cell + board->step[d];
            if (board->wall[next] || board->wall[next + board->step[d]]) continue;
            if (pushes[next * stride] != FAR) continue;
            pushes[next * stride] = pushes[cell * stride] + 1;
            queue[queued++] = (uint16_t)next;
        }
    }
}

sok_board *sok_board_new(const char *cells, int width, int height) {
    if (width < 3 || height < 3 || width > SOK_MAX_SIDE || height > SOK_MAX_SIDE) return NULL;
    int count = width * height, targets = 0;
    for (int cell = 0; cell < count; cell++) targets += is_target(cells[cell]);
    if (!targets || !is_walled(cells, width, height)) return NULL;

    size_t pushes_size = (size_t)count * targets * sizeof(uint16_t);
    sok_board *board = malloc(sizeof *board + pushes_size);
    if (!board) return NULL;
    *board = (sok_board){
        .width = width, .cells = count, .step = {-width, width, -1, 1}, .targets = targets};
    memset(board->pushes, 0xff, pushes_size);
    for (int cell = 0; cell < count; cell++) {
        board->wall[cell] = cells[cell] == '#';
        board->target[cell] = is_target(cells[cell]);
    }
    for (int cell = 0, target = 0; cell < count; cell++)
        if (board->target[cell]) measure_pushes(board, cell, target++);
    return board;
}

void sok_board_free(sok_board *board) { free(board); }
