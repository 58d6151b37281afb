/* Starting, idling, stopping and dying, and the example. */
#include "tests/daemon/samples.h"

#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>

static char output[1024];

/* Runs the program that a variable names. Gives its exit status, and leaves what it wrote in `output`. */
static int run(const char *variable, const char *const *arguments)
{
    const char *program = getenv(variable);
    FILE *log = tmpfile();
    int status = -1;

    REQUIRE(program && log, "%s is not set, or there is no temporary file", variable);
    const pid_t child = fork();
    if (child == 0) {
        dup2(fileno(log), STDOUT_FILENO);
        dup2(fileno(log), STDERR_FILENO);
        execv(program, (char *const *)arguments);
        _exit(127);
    }
    waitpid(child, &status, 0);
    rewind(log);
    output[fread(output, 1, sizeof output - 1, log)] = '\0';
    fclose(log);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

/* The socket and the state folder are relative to the running daemon's folder. */
static void expect_no_start(const char *socket, const char *state, const char *backend, const char *text)
{
    ck_assert_int_eq(chdir(rig.daemon.folder), 0);
    const int status = run("SPX_DAEMON", (const char *[]){"spxd", "--socket", socket, "--state-dir", state,
                                                          "--backend", backend, NULL});

    REQUIRE(status > 0 && strstr(output, text), "spxd gave %d and \"%s\", not \"%s\"", status, output, text);
}

START_TEST(the_example_runs)
{
    setenv("SPX_SOCKET", rig.daemon.socket, true);
    const int status = run("SPX_EXAMPLE", (const char *[]){"spmv", NULL});

    ck_assert_str_eq(output, "201 30\n");
    ck_assert_int_eq(status, 0);
}
END_TEST

START_TEST(a_second_daemon_leaves_the_first_alone)
{
    expect_no_start("socket", "second", "cpu", "another spxd listens");
    expect_no_start("second.socket", ".", "cpu", "another spxd uses the state folder");
    expect_service(rig_client(RING));
}
END_TEST

START_TEST(cuda_without_a_gpu_is_an_error_with_a_remedy)
{
    setenv("CUDA_VISIBLE_DEVICES", "", true);
    expect_no_start("second.socket", "second", "cuda", "--backend cpu");
    ck_assert_ptr_nonnull(strstr(output, "CUDA"));
    expect_no_start("second.socket", "second", "abacus", "auto, cuda or cpu");
}
END_TEST

START_TEST(a_setting_that_contradicts_the_daemon_is_an_error)
{
    setenv("SPX_BACKEND", strcmp(rig.backend, "cpu") == 0 ? "cuda" : "cpu", true);
    ck_assert_ptr_null(test_daemon_connect(&rig.daemon, NULL));
    ck_assert_ptr_nonnull(strstr(spx_error_message(), "SPX_BACKEND is"));
    unsetenv("SPX_BACKEND");
}
END_TEST

/* A thread's time on a core in nanoseconds, which any wake-up or spin adds to. */
static bool kernel_tells_run_time(void)
{
    return access("/proc/self/schedstat", R_OK) == 0;
}

/* Of spxd's own threads, since a GPU's driver and the sanitizers run timers in theirs. */
static long run_time_ns(void)
{
    char pattern[64], file[64];
    glob_t found;
    long sum = 0;

    snprintf(pattern, sizeof pattern, "/proc/%d/task/*", rig.pid);
    ck_assert_int_eq(glob(pattern, 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const long thread = strtol(strrchr(found.gl_pathv[i], '/') + 1, NULL, 10);

        snprintf(file, sizeof file, "task/%ld/comm", thread);
        if (thread != rig.pid && rig_proc_number(file, "spx-") < 0)
            continue;
        snprintf(file, sizeof file, "task/%ld/schedstat", thread);
        sum += rig_proc_number(file, "");
    }
    globfree(&found);
    ck_assert_int_gt(sum, 0);
    return sum;
}

static bool sleeps_through(useconds_t time_us)
{
    const long before = run_time_ns();

    usleep(time_us);
    return run_time_ns() == before;
}

START_TEST(an_idle_daemon_makes_no_wake_ups)
{
    for (int c = 0; c < 16; c++)
        expect_service(rig_connect((spx_config){.no_ring = c % 2}));
    usleep(100000);
    for (int tries = 0; !sleeps_through(1100000); tries++)
        REQUIRE(tries < 5, "the daemon keeps waking");
    expect_service(rig_client(RING));
}
END_TEST

START_TEST(auto_takes_the_gpu_only_if_there_is_one)
{
    rig.backend = "auto";
    rig_start(NULL);
    spx_client *client = rig_client(RING);

    ck_assert_str_eq(report_of(client)->backend, test_gpu_is_present() ? "cuda" : "cpu");
    expect_service(client);
    kill(rig.pid, SIGTERM);
    ck_assert_int_eq(test_daemon_signal(&rig.daemon, 0), 0);
    ck_assert_int_ne(access(rig.daemon.socket, F_OK), 0);
}
END_TEST

static void expect_lost_daemon(spx_client *client, spx_object *x)
{
    for (int i = 0; i < 3000; i++)
        spx_copy(&x, x, NULL);
    FAILS(spx_client_wait(client), SPX_ERR_CONNECTION, rig.daemon.socket);
    FAILS(spx_dense_download(x, (double[10]){0}, 80), SPX_ERR_CONNECTION, rig.daemon.socket);
    spx_object_release(x);
}

/* On each transport, one client has a request pending and one is idle. */
START_TEST(a_dead_daemon_is_an_error_and_no_signal)
{
    spx_client *clients[2 * TRANSPORTS];
    spx_object *x[2 * TRANSPORTS];

    signal(SIGPIPE, SIG_DFL);
    rig_start(NULL);
    for (int c = 0; c < 2 * TRANSPORTS; c++)
        expect_vector(x[c] = sample_vector(clients[c] = rig_client(c % TRANSPORTS), 10, 1), 1);
    rig_freeze();
    for (int c = 0; c < TRANSPORTS; c++)
        OK(spx_copy(&x[c], x[c], NULL));
    kill(rig.pid, SIGKILL);
    test_daemon_signal(&rig.daemon, 0);
    for (int c = 0; c < 2 * TRANSPORTS; c++)
        expect_lost_daemon(clients[c], x[c]);
    ck_assert_ptr_null(test_daemon_connect(&rig.daemon, NULL));
    ck_assert_ptr_nonnull(strstr(spx_error_message(), "no daemon is running"));
}
END_TEST

START_TEST(an_idle_daemon_leaves_only_with_nothing_to_lose)
{
    rig_start((const char *[]){"--exit-when-idle", "1", NULL});
    spx_client *client = rig_client(RING);

    usleep(1200000);
    publish_sample(client, "volatile", SMALL(1), (spx_publishing){.is_volatile = true});
    publish_sample(client, "durable", SMALL(1), (spx_publishing){0});
    rig_disconnect(client);
    usleep(1200000);
    client = rig_client(RING);
    OK(spx_remove(client, "volatile"));
    rig_disconnect(client);
    ck_assert_int_eq(test_daemon_signal(&rig.daemon, 0), 0);
    ck_assert_int_ne(access(rig.daemon.socket, F_OK), 0);
}
END_TEST

void add_running_cases(void)
{
    begin_case("running", roomy_options);
    ADD(the_example_runs);
    ADD(a_second_daemon_leaves_the_first_alone);
    ADD(cuda_without_a_gpu_is_an_error_with_a_remedy);
    ADD(a_setting_that_contradicts_the_daemon_is_an_error);
    add_test(an_idle_daemon_makes_no_wake_ups, 1, kernel_tells_run_time() ? NULL : "/proc has no schedstat");
}

void add_lifetime_cases(void)
{
    begin_case("lifetime", NULL);
    ADD(auto_takes_the_gpu_only_if_there_is_one);
    ADD(a_dead_daemon_is_an_error_and_no_signal);
    ADD(an_idle_daemon_leaves_only_with_nothing_to_lose);
}
