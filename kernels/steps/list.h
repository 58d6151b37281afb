/* Every step, as X(name, group): `group` is how many jobs one launch of it can serve. */
#pragma once

/* The arguments of all steps, and the bodies of the plain ones. */
#include "kernels/steps/conjugate.h"
#include "kernels/steps/gather.h"
#include "kernels/steps/merge.h"

/* clang-format off */
#define PLAIN_STEPS(X) \
    X(gather_by_map, 1) X(shift_indices, 1) X(find_offsets, 1) \
    /* end */

#define TYPED_STEPS(X) \
    X(conjugate_values, 1) \
    X(merge_values, 32) \
    /* end */
/* clang-format on */
