/* The sets of matrices that spx-bench runs on. */
#pragma once

#include "tests/bench/csr.h"

enum set { SET_LARGE, SET_REAL, SET_UNTUNED, SET_DENSE, SET_SMALL, SET_FILES, SET_COUNT };

extern const char *const set_names[SET_COUNT];

/* Which ops a matrix is for. */
enum use { USE_ALL, USE_BUT_FOR_SQUARING, USE_FOR_SQUARING, USE_WITH_QUERIES };

/* Rows of evenly scattered entries. */
struct scatter {
    int64_t rows, cols;
    double row_length; /* the mean of the rows that are not empty */
    double empty_share;
    bool has_full_row;
};

/* Made from `path`, else from `scatter`, else from the family of that name. */
struct input {
    char name[64];
    enum set set;
    enum use use;
    struct scatter scatter;
    const char *path;
};

/* Every set's inputs: the real set from $SPX_CORPUS, and the last from `paths`. The caller frees the array.
 */
struct input *inputs_list(char *const *paths, int path_count, int *count);

spx_status input_load(const struct input *input, struct csr *out);
struct csr csr_scattered(const struct scatter *scatter);
