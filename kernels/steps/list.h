/* Every step, as X(name, group): `group` is how many jobs one launch of it can serve. */
#pragma once

/* The arguments of all steps, and the bodies of the plain ones. */
#include "kernels/steps/arithmetic.h"
#include "kernels/steps/assemble.h"
#include "kernels/steps/cast.h"
#include "kernels/steps/conjugate.h"
#include "kernels/steps/dense.h"
#include "kernels/steps/filter.h"
#include "kernels/steps/gather.h"
#include "kernels/steps/map.h"
#include "kernels/steps/merge.h"
#include "kernels/steps/ranges.h"
#include "kernels/steps/repack.h"
#include "kernels/steps/solve.h"
#include "kernels/steps/topk.h"

/* clang-format off */
#define PLAIN_STEPS(X) \
    X(gather_by_map, 1) X(shift_indices, 1) X(scatter_by_map, 1) X(end_rows, 1) X(end_empty_rows, 1) \
    X(check_bounds, 1) X(rank_offsets, 1) X(pack_marked, 1) \
    X(check_offsets, 1) X(check_csr_entries, 1) X(check_coo_entries, 1) \
    X(make_keys, 1) X(mark_distinct, 1) X(key_columns, 1) \
    X(number_columns, 1) X(mark_numbered, 1) X(renumber_columns, 1) \
    X(triangle_ranges, 1) X(chosen_ranges, 1) X(copy_ranges, 1) X(copy_long_ranges, 1) \
    X(map_ranges, 1) X(find_diagonal, 1) X(pick_entries, 1) \
    X(sliced_ranges, 1) X(space_indices, 1) X(copy_window, 1) \
    X(add_offsets, 1) X(join_rows, 1) X(spread_rows, 1) X(swap_order, 1) X(move_rows, 1) X(find_winners, 1) \
    X(limit_lengths, 1) X(dense_offsets, 1) X(falling_keys, 1) X(divide_positions, 1) \
    X(spread_indices, 16) X(permute_sets, 1) \
    X(split_rows, 1) X(repeat_pattern, 1) X(mirror_lengths, 1) X(mirror_entries, 1) \
    /* end */

#define PACKED_STEPS(X) \
    X(fill_values, 32) X(axpby, 32) X(broadcast, 16) X(scale_values, 16) X(cast_values, 16) \
    X(map_cheap, 16) X(map_costly, 16) \
    /* end */

#define TYPED_STEPS(X) \
    X(conjugate_values, 1) X(sum_runs, 1) X(mark_large, 1) X(set_last_to_one, 1) \
    X(merge_values, 32) \
    X(repack, 1) X(take_pivots, 1) X(take_cholesky, 1) \
    /* end */
/* clang-format on */
