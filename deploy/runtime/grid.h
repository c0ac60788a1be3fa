/* Finding the boxes that touch a box. They meet on a grid, so a crowd costs time in proportion to its size. */
#ifndef GRID_H
#define GRID_H

#include <stdbool.h>

#include "faces.h"

typedef struct {
    size_t *first;
    int columns, rows;
    buffer entries;
    size_t count;
} grid;

/* Is given a box of the grid and its label. Returns true to end the walk. */
typedef bool (*grid_visitor)(void *context, const float box[4], size_t label);

/* Even after a failure, the grid needs grid_close. */
gluonface_status grid_open(grid *boxes, int width, int height);
void grid_close(grid *boxes);
gluonface_status grid_add(grid *boxes, const float box[4], size_t label);

/* Visits once each box that shares some area with this one. Returns whether the visitor ended the walk. */
bool grid_walk(const grid *boxes, const float box[4], grid_visitor visit, void *context);

#endif
