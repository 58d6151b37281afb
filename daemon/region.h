/* Memory shared with one client: rings, and the regions that `share` makes. */
#pragma once

#include "daemon/job.h"

/* Maps a new memfd, sealed so that no client can shrink it under the daemon. */
spx_status shared_memory_create(const char *name, size_t size, int *descriptor, void **memory);

spx_status accept_share(struct connection *connection, struct job *job);
