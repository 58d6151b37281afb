/* out = a op b, for the values of two matrices with one pattern */
#pragma once

#include "kernels/steps/body.h"
#include "protocol/request.h"

struct merge_values_step {
    void *out;
    const void *a, *b;
    enum op op;
};
