/* Giving a pattern the values of an upload. */
#pragma once

#include "kernels/task.h"

/* A matrix of `pattern` with the dense operand `values`, placed and summed as `assembly` says. It shares them
 * if there is no assembly or they came sorted; otherwise this needs a lane. */
spx_status assembled_matrix(struct context *context, struct pattern *pattern, const struct assembly *assembly,
                            const struct operand *values, struct matrix **out);
