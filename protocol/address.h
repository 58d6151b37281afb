/* Where daemons listen. */
#pragma once

#include "protocol/spx_types.h"

#include <sys/un.h>

#define SYSTEM_SOCKET "/run/spx/spx.sock"

/* An environment variable, or NULL if it is unset or empty. */
const char *setting(const char *name);

spx_status address_of(const char *path, struct sockaddr_un *out);

/* The per-user daemon's socket. Its folder is made, and must be the user's alone. */
spx_status address_of_user_daemon(struct sockaddr_un *out);
