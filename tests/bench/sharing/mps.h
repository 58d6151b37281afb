/* A private MPS daemon, which leaves the GPU's compute mode alone. */
#pragma once

#include "protocol/spx_types.h"

#include <sys/types.h>

struct mps {
    pid_t keeper;
    int lifeline;
};

/* Points the processes that are started from now on at a private folder, where no MPS daemon runs yet. */
void mps_use_folder(const char *folder);

/* It stops with mps_stop, or however this process ends. mps_stop is needed even after a failure. */
spx_status mps_start(struct mps *mps);
void mps_stop(struct mps *mps);
