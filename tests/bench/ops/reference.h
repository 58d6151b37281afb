/* What each case must give, worked out plainly on the host. The context is the trial. */
#pragma once

#include "tests/bench/check.h"

/* The cases' parameters. */
enum { TOP_K = 8 };
#define SCALE_FACTOR 1.5
#define PRUNE_THRESHOLD 0.5

expect_row expect_spmm, expect_sddmm, expect_spgemm, expect_masked, expect_query;
expect_row expect_same, expect_sum, expect_quotient, expect_one_pattern, expect_map, expect_scale,
    expect_reduce;
expect_row expect_stored_values, expect_set_values, expect_prune, expect_topk, expect_tril, expect_triu,
    expect_unit_lower;
expect_row expect_diagonal, expect_diagonal_positions, expect_select, expect_stack;
expect_row expect_dense_same, expect_dense_sum, expect_dense_topk, expect_dense_topk_indices, expect_fill,
    expect_reshape;
expect_row expect_axpby, expect_dot, expect_norm, expect_gather, expect_scatter;
