/* The kernels that every backend shares. */
#pragma once

#include "kernels/task.h"

extern const struct kernel fill_kernel, axpby_kernel, broadcast_kernel, scale_kernel, cast_kernel, map_kernel;
extern const struct kernel upload_kernel, write_kernel, read_kernel, share_contents_kernel;
extern const struct kernel merge_kernel, spgemm_kernel;
extern const struct kernel assemble_kernel, indices_kernel, values_kernel, set_values_kernel;
extern const struct kernel sparse_transpose_kernel, dense_transpose_kernel, to_dense_kernel;
extern const struct kernel to_sparse_kernel, prune_kernel, sparse_topk_kernel, dense_topk_kernel;
extern const struct kernel triangle_kernel, split_lu_kernel, diagonal_kernel;
extern const struct kernel spsv_kernel, factor_kernel, solve_kernel;
extern const struct kernel select_kernel, pick_kernel, stack_kernel, gather_kernel, scatter_kernel;
extern const struct kernel window_kernel, sparse_slice_kernel;
