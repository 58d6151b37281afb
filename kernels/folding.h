/* dot and reduce as every backend sees them: lines to fold. */
#pragma once

#include "kernels/steps/fold.h"
#include "kernels/task.h"

/* Gives the pattern whose rows are the lines, or NULL if they are evenly strided. */
spx_status task_folding(struct context *context, const struct task *task, struct folding *out,
                        struct pattern **rows);
