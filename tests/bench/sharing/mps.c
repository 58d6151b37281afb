/* A private MPS daemon, in the care of a shell that outlives this process just long enough to stop it. */
#include "tests/bench/sharing/mps.h"

#include "protocol/error.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* Its input ends when this process closes the lifeline, or dies. */
static const char keeper_script[] =
    "trap '' PIPE\n"
    "mkdir -p \"$CUDA_MPS_PIPE_DIRECTORY\" \"$CUDA_MPS_LOG_DIRECTORY\" &&\n"
    "    timeout 20 nvidia-cuda-mps-control -d </dev/null >/dev/null || exit\n"
    "echo\n"
    "read -r _\n"
    "echo quit | timeout 30 nvidia-cuda-mps-control >/dev/null\n";

void mps_use_folder(const char *folder)
{
    char path[PATH_MAX];

    snprintf(path, sizeof path, "%s/mps-pipes", folder);
    setenv("CUDA_MPS_PIPE_DIRECTORY", path, true);
    snprintf(path, sizeof path, "%s/mps-logs", folder);
    setenv("CUDA_MPS_LOG_DIRECTORY", path, true);
}

static _Noreturn void become_keeper(int lifeline)
{
    setsid(); /* out of reach of the terminal's signals */
    dup2(lifeline, STDIN_FILENO);
    dup2(lifeline, STDOUT_FILENO);
    execl("/bin/sh", "sh", "-c", keeper_script, (char *)NULL);
    _exit(EXIT_FAILURE);
}

spx_status mps_start(struct mps *mps)
{
    int ends[2];
    char byte;

    *mps = (struct mps){.lifeline = -1};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return spx_fail(SPX_ERR_IO, "no descriptors are left to start MPS");
    *mps = (struct mps){fork(), ends[0]};
    if (mps->keeper == 0)
        become_keeper(ends[1]);
    close(ends[1]);
    return read(mps->lifeline, &byte, 1) == 1
               ? SPX_OK
               : spx_fail(SPX_ERR_UNSUPPORTED, "nvidia-cuda-mps-control did not start");
}

void mps_stop(struct mps *mps)
{
    if (mps->lifeline >= 0)
        close(mps->lifeline);
    if (mps->keeper > 0)
        waitpid(mps->keeper, NULL, 0);
}
