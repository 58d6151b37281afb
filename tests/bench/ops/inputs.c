/* The sets of matrices that spx-bench runs on. */
#include "tests/bench/ops/inputs.h"

#include "protocol/error.h"
#include "protocol/meta.h"
#include "tests/bench/values.h"

#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

const char *const set_names[SET_COUNT] = {"large", "real", "untuned", "dense", "small", "files"};

/* The square of rmat-20 fits no GPU, so rmat-15 stands in for it there. */
static const struct input generated[] = {
    {"grid5-2048", SET_LARGE},
    {"grid27-128", SET_LARGE},
    {"mesh-2m", SET_LARGE},
    {"mesh3dof-300k", SET_LARGE},
    {"rmat-20", SET_LARGE, USE_BUT_FOR_SQUARING},
    {"rmat-15", SET_LARGE, USE_FOR_SQUARING},
    {"uniform-1m", SET_LARGE},
    {"wide", SET_UNTUNED, USE_WITH_QUERIES, {50000, 1000000, 200}},
    {"tall", SET_UNTUNED, USE_ALL, {1000000, 50000, 4}},
    {"one-huge-row", SET_UNTUNED, USE_ALL, {1000000, 1000000, 4, .has_full_row = true}},
    {"mostly-empty", SET_UNTUNED, USE_ALL, {2000000, 2000000, 40, .empty_share = 0.95}},
    {"pruned-70", SET_UNTUNED, USE_ALL, {3072, 768, 0.3 * 768}},
    {"pruned-95", SET_UNTUNED, USE_ALL, {4096, 11008, 0.05 * 11008}},
    {"full-1", SET_DENSE, USE_ALL, {32768, 32768, 0.01 * 32768}},
    {"full-10", SET_DENSE, USE_ALL, {32768, 32768, 0.1 * 32768}},
    {"mesh-10k", SET_SMALL},
    {"mesh-100k", SET_SMALL},
};

/* Geometric gaps make every position equally likely to hold an entry. */
static int64_t scattered_row(const void *context, int64_t row, int32_t *columns)
{
    const struct scatter *scatter = context;
    const bool is_full = scatter->has_full_row && row == scatter->rows / 3;
    const double gap_scale = is_full ? 0 : 1 / log1p(-fmin(scatter->row_length / (double)scatter->cols, 0.5));
    uint64_t key = random_bits((uint64_t)row);
    int64_t length = 0;

    if (random_unit(key++) < scatter->empty_share)
        return 0;
    for (int64_t j = -1;; length++) {
        j += 1 + (int64_t)(log(1 - random_unit(key++)) * gap_scale);
        if (j >= scatter->cols)
            return length;
        if (columns)
            columns[length] = (int32_t)j;
    }
}

struct csr csr_scattered(const struct scatter *scatter)
{
    return csr_from_rule(scatter->rows, scatter->cols, scattered_row, scatter);
}

static struct input input_from_path(const char *path, enum set set)
{
    const char *file = basename(path);
    struct input input = {.set = set, .path = path};

    snprintf(input.name, sizeof input.name, "%.*s", (int)strcspn(file, "."), file);
    spx_make_printable(input.name);
    return input;
}

static const glob_t *corpus_files(void)
{
    static glob_t found; /* the inputs keep its paths */
    const char *corpus = getenv("SPX_CORPUS");
    char pattern[PATH_MAX];

    if (corpus && snprintf(pattern, sizeof pattern, "%s/real/*.mtx*", corpus) < PATH_MAX)
        glob(pattern, 0, NULL, &found);
    return &found;
}

struct input *inputs_list(char *const *paths, int path_count, int *count)
{
    const glob_t *corpus = corpus_files();
    struct input *inputs =
        array_create((int64_t)(SPX_COUNT_OF(generated) + corpus->gl_pathc) + path_count, sizeof *inputs);

    memcpy(inputs, generated, sizeof generated);
    *count = SPX_COUNT_OF(generated);
    for (size_t i = 0; i < corpus->gl_pathc; i++)
        inputs[(*count)++] = input_from_path(corpus->gl_pathv[i], SET_REAL);
    for (int i = 0; i < path_count; i++)
        inputs[(*count)++] = input_from_path(paths[i], SET_FILES);
    return inputs;
}

spx_status input_load(const struct input *input, struct csr *out)
{
    if (input->path)
        return csr_from_file(input->path, out);
    if (input->scatter.rows == 0)
        return csr_from_family(input->name, out);
    *out = csr_scattered(&input->scatter);
    return SPX_OK;
}
