/* Every step, as X(name, group): `group` is how many jobs one launch of it can serve. */
#pragma once

/* The arguments of all steps, and the bodies of the plain ones. */
#include "kernels/steps/conjugate.h"

/* clang-format off */
#define PLAIN_STEPS(X) \
    /* end */

#define TYPED_STEPS(X) \
    X(conjugate_values, 1) \
    /* end */
/* clang-format on */
