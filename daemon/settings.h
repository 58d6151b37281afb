/* The daemon's settings, from its command line and environment. */
#pragma once

#include "kernels/allocator.h"

#include <limits.h>
#include <sys/stat.h>
#include <sys/un.h>

struct settings {
    struct sockaddr_un address;
    mode_t socket_mode;
    char state_dir[PATH_MAX];
    const char *backend;
    int ordinals[SPX_MAX_DEVICES], ordinal_count; /* none: all of the backend's devices */
    struct memory_policy memory;
    size_t user_pinned_limit_bytes, pinned_limit_bytes;
    uint64_t exit_when_idle_s; /* 0: never */
    bool detach;
};

/* Exits after --help or --version. SPX_ERR_INVALID means bad usage. */
spx_status settings_parse(int argc, char **argv, struct settings *out);
