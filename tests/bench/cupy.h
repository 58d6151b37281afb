/* CuPy as a peer, through cupy_peer.py. */
#pragma once

#include "tests/bench/csr.h"

/* The median time of the script's `job` on `matrices`, which travel as files in `folder`. */
spx_status cupy_measure(const char *job, const struct csr *const *matrices, int count, const char *folder,
                        double *seconds);
