/* The requests about names. Those that change one are barriers: their connection accepts nothing more until
 * they are replied to, so that what follows sees the change. */
#pragma once

#include "daemon/job.h"

spx_status accept_publish(struct connection *connection, struct job *job);
spx_status accept_open(struct connection *connection, struct job *job);
spx_status accept_remove(struct connection *connection, struct job *job);
spx_status accept_list(struct connection *connection, struct job *job);
