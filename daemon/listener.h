/* The listening socket, and the lock that makes it this daemon's. */
#pragma once

#include "daemon/settings.h"

struct listener {
    int socket, lock;
    char path[PATH_MAX]; /* absolute; empty until it is bound */
};

/* Fails if another daemon has the address. Takes the place of one that has died. */
spx_status listener_claim(struct listener *listener, const struct settings *settings);
spx_status listener_listen(struct listener *listener, const struct settings *settings);

/* Removes the socket, so that no one else connects. */
void listener_withdraw(struct listener *listener);
void listener_fini(struct listener *listener);
