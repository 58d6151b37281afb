/* What it costs to join the daemon, to upload to it, and to leave it idle. */
#pragma once

#include "tests/bench/csr.h"
#include "tests/harness/daemon.h"

/* The median time from connecting to the first result on a published matrix, and the device memory that the
 * daemon then counts for each client, besides its arrays. */
spx_status measure_joining(const struct test_daemon *daemon, spx_client *observer, double *seconds,
                           double *bytes);

/* The median time to upload and validate `a`. */
spx_status measure_upload(spx_client *client, const struct csr *a, double *seconds);

/* The share of a core that the daemon takes with 256 connections that do nothing. */
spx_status measure_idling(const struct test_daemon *daemon, double seconds, double *share);
