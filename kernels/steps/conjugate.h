/* out = conj(in) */
#pragma once

#include "kernels/steps/body.h"

struct conjugate_values_step {
    void *out;
    const void *in;
};
