/* Each op's rule for shapes and types. Kinds, presence and equal types have been checked before. */
#pragma once

#include "protocol/ops.h"

infer_fn infer_upload, infer_write, infer_read, infer_share, infer_fill;
infer_fn infer_assemble, infer_indices, infer_values, infer_set_values;
infer_fn infer_spmv, infer_spmm, infer_spgemm, infer_sddmm;
infer_fn infer_same, infer_arithmetic, infer_map, infer_scale, infer_cast, infer_reduce;
infer_fn infer_transpose, infer_to_dense, infer_to_sparse, infer_topk, infer_split_lu;
infer_fn infer_diagonal, infer_diagonal_positions, infer_select, infer_pick, infer_stack;
infer_fn infer_spsv, infer_factor, infer_solve;
infer_fn infer_reshape, infer_dot, infer_gather, infer_scatter, infer_slice, infer_paste;

/* Refuses an operand with fewer than `least` or more than `most` dimensions. */
spx_status expect_ndim(const char *name, const spx_meta *meta, int least, int most);
spx_status expect_value_sets(const spx_meta *values);
