/* The job of every op that has a kernel. */
#pragma once

#include "daemon/job.h"

/* Looks up the request's ids and checks it. *is_doomed: an input is the output of a refused request, so
 * nothing can be inferred, and the job will fail with that one's cause. */
spx_status resolve_operands(struct connection *connection, struct job *job, struct inference *out,
                            bool *is_doomed);

spx_status accept_compute(struct connection *connection, struct job *job);
