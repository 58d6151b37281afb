/* Nearest neighbours by a k-d tree that is implicit: a node is a range of points, cut at its middle. */
#include "client/cli/neighbours.h"

#include "protocol/error.h"

#include <math.h>
#include <stdlib.h>

#define LEAF_POINTS 16
#define TASK_POINTS 8192

struct cut {
    double at;
    int axis;
};

struct tree {
    struct point *points;
    struct cut *cuts; /* by the middle of the node's range, which no two nodes share */
};

struct search {
    int32_t from;
    int32_t *found; /* nearest first */
    double squares[NEIGHBOURS];
};

static int widest_axis(const struct point *points, int32_t count)
{
    struct point low = points[0], high = points[0];
    int widest = 0;

    for (int32_t i = 1; i < count; i++)
        for (int axis = 0; axis < 3; axis++) {
            const double at = points[i].at[axis];

            low.at[axis] = at < low.at[axis] ? at : low.at[axis];
            high.at[axis] = at > high.at[axis] ? at : high.at[axis];
        }
    for (int axis = 1; axis < 3; axis++)
        if (high.at[axis] - low.at[axis] > high.at[widest] - low.at[widest])
            widest = axis;
    return widest;
}

/* Quickselect: afterwards no point before `middle` lies above it on `axis`, and none after it below. */
static void partition(struct point *points, int32_t first, int32_t last, int32_t middle, int axis)
{
    while (first < last) {
        const double pivot = points[middle].at[axis];
        int32_t i = first, j = last;

        while (i <= j) {
            while (points[i].at[axis] < pivot)
                i++;
            while (points[j].at[axis] > pivot)
                j--;
            if (i <= j) {
                const struct point moved = points[i];

                points[i++] = points[j];
                points[j--] = moved;
            }
        }
        first = j < middle ? i : first;
        last = i > middle ? j : last;
    }
}

static void build(const struct tree *tree, int32_t begin, int32_t end)
{
    const int32_t middle = begin + (end - begin) / 2;

    if (end - begin <= LEAF_POINTS)
        return;

    const int axis = widest_axis(tree->points + begin, end - begin);
    partition(tree->points, begin, end - 1, middle, axis);
    tree->cuts[middle] = (struct cut){tree->points[middle].at[axis], axis};
#pragma omp task if (end - begin > TASK_POINTS)
    build(tree, begin, middle);
    build(tree, middle, end);
}

static void consider(const struct tree *tree, struct search *search, int32_t candidate)
{
    const double *a = tree->points[search->from].at, *b = tree->points[candidate].at;
    const double x = a[0] - b[0], y = a[1] - b[1], z = a[2] - b[2], square = x * x + y * y + z * z;
    int place = NEIGHBOURS - 1;

    if (candidate == search->from || square >= search->squares[place])
        return;
    for (; place > 0 && square < search->squares[place - 1]; place--) {
        search->squares[place] = search->squares[place - 1];
        search->found[place] = search->found[place - 1];
    }
    search->squares[place] = square;
    search->found[place] = candidate;
}

static void descend(const struct tree *tree, struct search *search, int32_t begin, int32_t end)
{
    const int32_t middle = begin + (end - begin) / 2;

    if (end - begin <= LEAF_POINTS) {
        for (int32_t i = begin; i < end; i++)
            consider(tree, search, i);
        return;
    }

    const double gap = tree->points[search->from].at[tree->cuts[middle].axis] - tree->cuts[middle].at;
    descend(tree, search, gap < 0 ? begin : middle, gap < 0 ? middle : end);
    if (gap * gap < search->squares[NEIGHBOURS - 1])
        descend(tree, search, gap < 0 ? middle : begin, gap < 0 ? end : middle);
}

spx_status neighbours_find(struct point *points, int32_t count, int32_t *nearest)
{
    const struct tree tree = {points, calloc((size_t)count, sizeof(struct cut))};

    if (!tree.cuts)
        return spx_fail(SPX_ERR_NO_MEMORY, "no memory for a tree of %d points", count);
#pragma omp parallel
#pragma omp single
    build(&tree, 0, count);
#pragma omp parallel for schedule(dynamic, 1024)
    for (int32_t i = 0; i < count; i++) {
        struct search search = {i, nearest + (int64_t)i * NEIGHBOURS};

        for (int k = 0; k < NEIGHBOURS; k++) {
            search.found[k] = i;
            search.squares[k] = INFINITY;
        }
        descend(&tree, &search, 0, count);
    }
    free(tree.cuts);
    return SPX_OK;
}
