/* Changing a dense array's order. */
#pragma once

#include "kernels/task.h"

/* out = the elements of `a`, in the order that out->meta gives. Reads only the operands' meta and data. */
spx_status reorder_dense(struct context *context, const struct operand *out, const struct operand *a);
