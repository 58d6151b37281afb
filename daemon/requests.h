/* What each request becomes. On the front end. */
#pragma once

#include "daemon/connection.h"

/* Answers a hello at once, since the transport may change behind its reply. */
spx_status greet(struct connection *connection, const struct request *hello);

/* Gives a job its vtable and operands, or its failure. `decoded` is how decoding its frame went. */
void accept_request(struct connection *connection, struct job *job, spx_status decoded);
