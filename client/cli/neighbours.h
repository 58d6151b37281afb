/* Nearest neighbours of points in space, by a k-d tree. Uses OpenMP. */
#pragma once

#include "protocol/spx_types.h"

#define NEIGHBOURS 12

struct point {
    double at[3];
};

/* Puts `points` in the order of the tree's leaves, then sets the NEIGHBOURS numbers of `nearest` that belong
 * to each. Where there are too few points, a point stands in as its own neighbour. */
spx_status neighbours_find(struct point *points, int32_t count, int32_t *nearest);
