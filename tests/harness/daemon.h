/* A private spxd for a test or a benchmark, with its own socket and state folder. */
#pragma once

#include <spx.h>
#include <sys/types.h>

struct test_daemon {
    pid_t pid; /* 0 when it is not running */
    char folder[64];
    char socket[80];
};

/* Whether spxd, left to itself, would serve on a GPU. */
bool test_gpu_is_present(void);

/* Starts $SPX_DAEMON, under $SPX_TEST_WRAPPER if that is set, and waits until it serves. `options` ends with
 * NULL, and may be NULL. A daemon that has run before keeps its folder. It dies with the calling thread. */
bool test_daemon_start(struct test_daemon *daemon, const char *backend, const char *const *options);

/* Sends the signal, and gives the exit status, or 128 plus the signal that killed it. */
int test_daemon_signal(struct test_daemon *daemon, int signal);

/* Stops it and removes its folder. Gives its exit status, which sanitizers make non-zero. */
int test_daemon_fini(struct test_daemon *daemon);

/* `config` may be NULL. Gives NULL on failure, with spx_error_message(). */
spx_client *test_daemon_connect(const struct test_daemon *daemon, const spx_config *config);
