/* Runs cupy_peer.py. */
#include "tests/bench/cupy.h"

#include "client/io/io.h"
#include "protocol/error.h"
#include "tests/bench/options.h"

#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static spx_status write_array(const char *folder, int matrix, const char *name, spx_dtype dtype,
                              int64_t count, void *data)
{
    char path[PATH_MAX];

    snprintf(path, sizeof path, "%s/%d-%s.npy", folder, matrix, name);
    return spx_data_write(
        path, &(struct spx_data){SPX_DENSE, .dense = {dtype, SPX_ROW_MAJOR, 1, {count}, data}}, NULL);
}

/* As plain arrays, since compressing an .npz file would take longer than the benchmark. */
static spx_status write_matrix(const char *folder, int matrix, const struct csr *a)
{
    SPX_TRY(write_array(folder, matrix, "shape", SPX_I64, 2, (int64_t[]){a->rows, a->cols}));
    SPX_TRY(write_array(folder, matrix, "offsets", SPX_I32, a->rows + 1, a->offsets));
    SPX_TRY(write_array(folder, matrix, "columns", SPX_I32, a->nnz, a->columns));
    return write_array(folder, matrix, "values", a->dtype, a->nnz, a->values);
}

/* A bundle keeps the script where the source tree does, relative to the build folder. */
static const char *script_path(void)
{
    const char *bundled = beside_program("../../../tests/bench/cupy_peer.py");

    return access(bundled, R_OK) == 0 ? bundled : SPX_BENCH_SOURCES "/cupy_peer.py";
}

/* Gives the line that the script prints: a number, or the reason that there is none. */
static void run_script(const char *job, const char *folder, char *line, size_t capacity)
{
    const char *arguments[] = {"timeout", "60", "python3", script_path(), job, folder, NULL};
    posix_spawn_file_actions_t actions;
    int ends[2];
    pid_t pid;

    if (pipe2(ends, O_CLOEXEC) != 0)
        return;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    if (posix_spawnp(&pid, arguments[0], &actions, NULL, (char *const *)arguments, environ) == 0)
        waitpid(pid, NULL, 0);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    if (read(ends[0], line, capacity - 1) > 0)
        line[strcspn(line, "\n")] = '\0';
    close(ends[0]);
}

spx_status cupy_measure(const char *job, const struct csr *const *matrices, int count, const char *folder,
                        double *seconds)
{
    char line[200] = "";

    for (int i = 0; i < count; i++)
        SPX_TRY(write_matrix(folder, i, matrices[i]));
    run_script(job, folder, line, sizeof line);
    *seconds = strtod(line, NULL);
    return *seconds > 0
               ? SPX_OK
               : spx_fail(SPX_ERR_UNSUPPORTED, "CuPy skipped: %s", *line ? line : "its script failed");
}
