#include "grid.h"

#include <stdlib.h>

enum { SQUARE_SIDE = 64 };

/* Entries are numbered from 1, and 0 ends a square's chain. */
typedef struct {
    float box[4];
    size_t label, next;
} entry;

typedef struct {
    int left, top, right, bottom;
} span;

static int square_at(float position, int squares) {
    return (int)smaller(larger(position / SQUARE_SIDE, 0), squares - 1);
}

static span squares_under(const grid *boxes, const float box[4]) {
    return (span){square_at(box[0], boxes->columns), square_at(box[1], boxes->rows), square_at(box[2], boxes->columns),
                  square_at(box[3], boxes->rows)};
}

gluonface_status grid_open(grid *boxes, int width, int height) {
    *boxes = (grid){.columns = width / SQUARE_SIDE + 1, .rows = height / SQUARE_SIDE + 1};
    boxes->first = calloc((size_t)boxes->columns * boxes->rows, sizeof *boxes->first);
    return boxes->first ? GLUONFACE_OK : GLUONFACE_OUT_OF_MEMORY;
}

void grid_close(grid *boxes) {
    free(boxes->first);
    free(boxes->entries.data);
}

gluonface_status grid_add(grid *boxes, const float box[4], size_t label) {
    span under = squares_under(boxes, box);
    for (int row = under.top; row <= under.bottom; row++)
        for (int column = under.left; column <= under.right; column++) {
            TRY(buffer_extend(&boxes->entries, (boxes->count + 1) * sizeof(entry)));
            size_t *first = &boxes->first[(size_t)row * boxes->columns + column];
            ((entry *)boxes->entries.data)[boxes->count] = (entry){{box[0], box[1], box[2], box[3]}, label, *first};
            *first = ++boxes->count;
        }
    return GLUONFACE_OK;
}

/* Two boxes meet in the square where their shared area begins. */
static bool meet_at(const grid *boxes, const float a[4], const float b[4], int row, int column) {
    return box_intersection(a, b) > 0 && square_at(larger(a[0], b[0]), boxes->columns) == column &&
           square_at(larger(a[1], b[1]), boxes->rows) == row;
}

bool grid_walk(const grid *boxes, const float box[4], grid_visitor visit, void *context) {
    const entry *entries = boxes->entries.data;
    span under = squares_under(boxes, box);
    for (int row = under.top; row <= under.bottom; row++)
        for (int column = under.left; column <= under.right; column++)
            for (size_t at = boxes->first[(size_t)row * boxes->columns + column]; at; at = entries[at - 1].next) {
                const entry *other = &entries[at - 1];
                if (meet_at(boxes, box, other->box, row, column) && visit(context, other->box, other->label))
                    return true;
            }
    return false;
}
