/* About how many elements one item of a step handles, which tells when it is worth several threads. */
#pragma once

#include "kernels/step.h"

static inline int64_t step_weight(enum step step)
{
    switch (step) {
    case STEP_mark_distinct:
    case STEP_mark_large:
    case STEP_mark_numbered:
    case STEP_pack_marked:
    case STEP_repack:
        return WORD_BITS / 2;
    case STEP_copy_long_ranges:
    case STEP_copy_window:
    case STEP_move_rows:
    case STEP_spread_rows:
    case STEP_swap_order:
        return SPAN / 8;
    case STEP_find_diagonal:
    case STEP_pick_entries:
    case STEP_sliced_ranges:
        return 8;
    default:
        return 1;
    }
}
