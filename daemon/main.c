/* spxd: starts the parts in order, serves, and stops them in reverse. */
#include "daemon/log.h"
#include "daemon/server.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

enum { EXIT_USAGE = 2 };

/* Sheds what a starter leaves to its children: descriptors, blocked signals, and a binding to some cores. */
static void shed_inheritance(void)
{
    cpu_set_t every_core;
    sigset_t no_signals;

    closefrom(STDERR_FILENO + 1);
    memset(&every_core, 0xff, sizeof every_core);
    sched_setaffinity(0, sizeof every_core, &every_core);
    sigemptyset(&no_signals);
    sigprocmask(SIG_SETMASK, &no_signals, NULL);
}

/* Returns in a child of a new session. The parent exits once a byte on *ready says that the child serves. */
static spx_status detach(int *ready)
{
    int ends[2];
    char byte;

    shed_inheritance();
    const pid_t child = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
    if (child < 0)
        return spx_fail(SPX_ERR_IO, "cannot detach: %s", strerror(errno));
    close(ends[child > 0]);
    if (child > 0)
        _exit(read(ends[0], &byte, 1) == 1 ? EXIT_SUCCESS : EXIT_FAILURE);
    setsid();
    *ready = ends[1];
    return SPX_OK;
}

static spx_status finish_detaching(const struct server *server, int ready)
{
    const int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    const int log = openat(server->store.folder, "spxd.log", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

    if (nothing < 0 || log < 0 || dup2(nothing, STDIN_FILENO) < 0 || dup2(nothing, STDOUT_FILENO) < 0 ||
        chdir("/") != 0 || dup2(log, STDERR_FILENO) < 0 || write(ready, "", 1) != 1)
        return spx_fail(SPX_ERR_IO, "cannot detach: %s", strerror(errno));
    close(nothing);
    close(log);
    close(ready);
    return SPX_OK;
}

static void allow_many_descriptors(void)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

static spx_status serve(const struct settings *settings)
{
    static struct server server;
    int ready = -1;

    if (settings->detach)
        SPX_TRY(detach(&ready));
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    allow_many_descriptors();

    spx_status status = server_init(&server, settings);
    if (status == SPX_OK && settings->detach)
        status = finish_detaching(&server, ready);
    if (status == SPX_OK)
        status = server_run(&server);
    server_fini(&server);
    return status;
}

int main(int argc, char **argv)
{
    static struct settings settings;
    spx_status status = settings_parse(argc, argv, &settings);

    if (status == SPX_OK)
        status = serve(&settings);
    if (status != SPX_OK)
        log_line("%s", spx_error_message());
    return status == SPX_OK ? EXIT_SUCCESS : status == SPX_ERR_INVALID ? EXIT_USAGE : EXIT_FAILURE;
}
