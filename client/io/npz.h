/* The arrays that SciPy keeps in an .npz file for each sparse format. */
#pragma once

#include "protocol/spx_types.h"

struct npz_layout {
    spx_format format;
    const char *name;
    const char *row_index, *col_index; /* the members that hold these arrays of spx_sparse */
    int data_ndim;
};

#define NPZ_LAYOUTS 5
extern const struct npz_layout npz_layouts[NPZ_LAYOUTS];

/* SciPy takes only blocks that tile the matrix. */
spx_status npz_check_blocks(const spx_sparse *a);

/* The lengths of `a`'s row_index and col_index, from its shape and count. */
void npz_index_lengths(const spx_sparse *a, int64_t lengths[2]);
