/* Generated matrices. A family drafts a numbered list of edges, which may repeat; one builder makes CSR of
 * them. Random numbers are a function of their position, so threads need no streams of their own. */
#include "client/cli/families.h"

#include "client/cli/neighbours.h"
#include "protocol/error.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define EDGES_PER_ROW 16
#define SHORT_ROW 128

struct edge {
    int32_t row, col; /* a negative column is no edge */
};

struct spx_family_draft {
    int64_t size;
    uint64_t seed;
    int32_t rows, edges, unknowns; /* the last for each point of a mesh */
    int32_t *table;                /* a mesh's neighbours, or R-MAT's shuffle */
    struct edge (*edge)(const struct spx_family_draft *draft, int32_t number);
};

enum stream { STREAM_PATTERN = 1, STREAM_SHUFFLE, STREAM_VALUES };

static uint64_t scramble(uint64_t bits)
{
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

/* SplitMix64 at `position`, as a number in [0, 1). */
static double draw(uint64_t seed, enum stream stream, int64_t position)
{
    const uint64_t state = scramble(seed * 4 + stream) + (uint64_t)position * UINT64_C(0x9e3779b97f4a7c15);

    return (double)(int64_t)(scramble(state) >> 11) * 0x1p-53;
}

void spx_family_values(double *values, int64_t count, uint64_t seed)
{
#pragma omp parallel for
    for (int64_t i = 0; i < count; i++)
        values[i] = 2 * draw(seed, STREAM_VALUES, i) - 1;
}

static spx_status fail_memory(void)
{
    return spx_fail(SPX_ERR_NO_MEMORY, "no memory for a matrix of this size");
}

/* In floating point, so that no size can overflow before it is refused. */
static spx_status set_extent(struct spx_family_draft *draft, double rows, int edges_per_row)
{
    if (rows * (edges_per_row + 1) > INT32_MAX)
        return spx_fail(SPX_ERR_LIMIT, "size %" PRId64 " gives up to %.3g entries, but the limit is %d",
                        draft->size, rows * (edges_per_row + 1), INT32_MAX);
    draft->rows = (int32_t)rows;
    draft->edges = draft->rows * edges_per_row;
    return SPX_OK;
}

/* The families ******************************************************************************************/

/* The edge from a point of a grid to the one that lies `steps` away. */
static struct edge grid_edge(int32_t side, int32_t row, const int steps[3])
{
    int32_t col = row, rest = row, stride = 1;

    for (int axis = 0; axis < 3; axis++, rest /= side) {
        const int32_t at = rest % side + steps[axis];

        if (at < 0 || at >= side)
            return (struct edge){row, -1};
        col += steps[axis] * stride;
        stride *= axis < 2 ? side : 1;
    }
    return (struct edge){row, col};
}

static struct edge grid5_edge(const struct spx_family_draft *draft, int32_t number)
{
    static const int steps[4][3] = {{0, -1}, {-1, 0}, {1, 0}, {0, 1}};

    return grid_edge((int32_t)draft->size, number / 4, steps[number % 4]);
}

static spx_status draft_grid5(struct spx_family_draft *draft)
{
    draft->edge = grid5_edge;
    return set_extent(draft, pow((double)draft->size, 2), 4);
}

static struct edge grid27_edge(const struct spx_family_draft *draft, int32_t number)
{
    const int steps[3] = {number % 3 - 1, number / 3 % 3 - 1, number / 9 % 3 - 1};

    return grid_edge((int32_t)draft->size, number / 27, steps);
}

static spx_status draft_grid27(struct spx_family_draft *draft)
{
    draft->edge = grid27_edge;
    return set_extent(draft, pow((double)draft->size, 3), 27);
}

/* A point's links: to each neighbour, back from each, and to itself. */
#define MESH_LINKS (2 * NEIGHBOURS + 1)

static struct edge mesh_edge(const struct spx_family_draft *draft, int32_t number)
{
    const int32_t d = draft->unknowns, cell = number % (d * d), link = number / (d * d) % MESH_LINKS;
    const int32_t point = number / (d * d) / MESH_LINKS;
    const int32_t other = link == 2 * NEIGHBOURS ? point : draft->table[point * NEIGHBOURS + link / 2];
    const int32_t i = point * d + cell / d, j = other * d + cell % d;

    return link % 2 ? (struct edge){j, i} : (struct edge){i, j};
}

static spx_status draft_mesh_of(struct spx_family_draft *draft, int unknowns)
{
    SPX_TRY(set_extent(draft, (double)draft->size * unknowns, MESH_LINKS * unknowns));
    draft->edge = mesh_edge;
    draft->unknowns = unknowns;
    draft->table = calloc((size_t)draft->size * NEIGHBOURS, sizeof *draft->table);

    struct point *points = draft->table ? calloc((size_t)draft->size, sizeof *points) : NULL;
    if (!points)
        return fail_memory();
    for (int64_t i = 0; i < 3 * draft->size; i++)
        points[i / 3].at[i % 3] = draw(draft->seed, STREAM_PATTERN, i);

    const spx_status status = neighbours_find(points, (int32_t)draft->size, draft->table);
    free(points);
    return status;
}

static spx_status draft_mesh(struct spx_family_draft *draft)
{
    return draft_mesh_of(draft, 1);
}

static spx_status draft_mesh3dof(struct spx_family_draft *draft)
{
    return draft_mesh_of(draft, 3);
}

/* Graph500's quadrants: 0.57, 0.19, 0.19 and 0.05. */
static struct edge rmat_edge(const struct spx_family_draft *draft, int32_t number)
{
    int32_t row = 0, col = 0;

    for (int level = 0; level < draft->size; level++) {
        const double u = draw(draft->seed, STREAM_PATTERN, number * draft->size + level);
        const int quadrant = (u >= 0.57) + (u >= 0.76) + (u >= 0.95);

        row = 2 * row + quadrant / 2;
        col = 2 * col + quadrant % 2;
    }
    return (struct edge){draft->table[row], draft->table[col]};
}

static spx_status draft_rmat(struct spx_family_draft *draft)
{
    SPX_TRY(set_extent(draft, exp2((double)draft->size), EDGES_PER_ROW));
    draft->edge = rmat_edge;
    draft->table = calloc((size_t)draft->rows, sizeof *draft->table);
    if (!draft->table)
        return fail_memory();
    for (int32_t i = 0; i < draft->rows; i++) {
        const int32_t j = (int32_t)(draw(draft->seed, STREAM_SHUFFLE, i) * (i + 1));

        draft->table[i] = draft->table[j];
        draft->table[j] = i;
    }
    return SPX_OK;
}

static struct edge uniform_edge(const struct spx_family_draft *draft, int32_t number)
{
    const int32_t col = (int32_t)(draw(draft->seed, STREAM_PATTERN, number) * draft->rows);

    return (struct edge){number / EDGES_PER_ROW, col};
}

static spx_status draft_uniform(struct spx_family_draft *draft)
{
    draft->edge = uniform_edge;
    return set_extent(draft, (double)draft->size, EDGES_PER_ROW);
}

const struct spx_family spx_families[] = {
    {"grid5", "a 5-point stencil on a square grid of side SIZE", draft_grid5},
    {"grid27", "a 27-point stencil on a cubic grid of side SIZE", draft_grid27},
    {"mesh", "SIZE random points in a cube, each linked to its 12 nearest, in k-d tree order", draft_mesh},
    {"mesh3dof", "the same with three unknowns at each point", draft_mesh3dof},
    {"rmat", "a power-law graph of 2^SIZE shuffled vertices, with 16 edges each on average", draft_rmat},
    {"uniform", "SIZE rows with 16 random columns each", draft_uniform},
    {NULL},
};

const struct spx_family *spx_family_find(const char *name)
{
    for (const struct spx_family *family = spx_families; family->name; family++)
        if (strcmp(family->name, name) == 0)
            return family;
    return NULL;
}

/* The builder *******************************************************************************************/

/* Moves each edge's row on by one in `cursors`, and leaves its column there if `columns` is given. */
static void deal_edges(const struct spx_family_draft *draft, int32_t *cursors, int32_t *columns)
{
#pragma omp parallel for
    for (int32_t number = 0; number < draft->edges; number++) {
        const struct edge edge = draft->edge(draft, number);
        int32_t place;

        if (edge.col < 0)
            continue;
#pragma omp atomic capture
        place = cursors[edge.row]++;
        if (columns)
            columns[place] = edge.col;
    }
}

/* Gives each row its diagonal and then its edges, in any order. `offsets` starts as zeros. */
static void place_edges(const struct spx_family_draft *draft, int32_t *offsets, int32_t *columns)
{
    int32_t *cursors = offsets + 1, begin = 0;

    deal_edges(draft, cursors, NULL);
    for (int32_t i = 0; i < draft->rows; i++) {
        const int32_t length = cursors[i] + 1;

        columns[begin] = i;
        cursors[i] = begin + 1;
        begin += length;
    }
    deal_edges(draft, cursors, columns);
}

static int compare_columns(const void *a, const void *b)
{
    return *(const int32_t *)a - *(const int32_t *)b;
}

static void sort_row(int32_t *columns, int32_t length)
{
    if (length > SHORT_ROW) {
        qsort(columns, (size_t)length, sizeof *columns, compare_columns);
        return;
    }
    for (int32_t i = 1; i < length; i++) {
        const int32_t column = columns[i];
        int32_t j = i;

        for (; j > 0 && columns[j - 1] > column; j--)
            columns[j] = columns[j - 1];
        columns[j] = column;
    }
}

static void sort_and_merge(int32_t rows, int32_t *offsets, int32_t *columns)
{
#pragma omp parallel for schedule(dynamic, 1024)
    for (int32_t i = 0; i < rows; i++)
        sort_row(columns + offsets[i], offsets[i + 1] - offsets[i]);

    for (int32_t i = 0, p = 0, kept = 0; i < rows; i++) {
        for (; p < offsets[i + 1]; p++)
            if (kept == offsets[i] || columns[p] != columns[kept - 1])
                columns[kept++] = columns[p];
        offsets[i + 1] = kept;
    }
}

static void make_dominant(int32_t rows, const int32_t *offsets, const int32_t *columns, double *values)
{
#pragma omp parallel for schedule(dynamic, 1024)
    for (int32_t i = 0; i < rows; i++) {
        double sum = 1;
        int32_t diagonal = offsets[i];

        for (int32_t p = offsets[i]; p < offsets[i + 1]; p++) {
            sum += fabs(values[p]);
            diagonal = columns[p] == i ? p : diagonal;
        }
        values[diagonal] += sum;
    }
}

static spx_status build(const struct spx_family_draft *draft, spx_sparse *out)
{
    const int32_t rows = draft->rows;
    const size_t most = (size_t)draft->edges + (size_t)rows; /* pages that stay untouched cost nothing */
    int32_t *offsets = calloc((size_t)rows + 1, sizeof *offsets), *columns = calloc(most, sizeof *columns);
    double *values = calloc(most, sizeof *values);

    if (!offsets || !columns || !values) {
        free(offsets);
        free(columns);
        free(values);
        return fail_memory();
    }
    place_edges(draft, offsets, columns);
    sort_and_merge(rows, offsets, columns);
    spx_family_values(values, offsets[rows], draft->seed);
    make_dominant(rows, offsets, columns, values);
    *out = (spx_sparse){SPX_CSR,
                        SPX_F64,
                        SPX_I32,
                        .rows = rows,
                        .cols = rows,
                        .count = offsets[rows],
                        .row_index = offsets,
                        .col_index = columns,
                        .values = values};
    return SPX_OK;
}

spx_status spx_family_sparse(const char *family, int64_t size, uint64_t seed, spx_sparse *out)
{
    struct spx_family_draft draft = {.size = size, .seed = seed};
    const struct spx_family *found = spx_family_find(family);

    if (!found)
        return spx_fail(SPX_ERR_INVALID, "there is no family named '%s'", family);
    if (size < 1)
        return spx_fail(SPX_ERR_INVALID, "size must be at least 1, but is %" PRId64, size);

    spx_status status = found->draft(&draft);
    if (status == SPX_OK)
        status = build(&draft, out);
    free(draft.table);
    return status;
}
