/* Dividing a dot or a reduce into pieces for the threads. */
#include "kernels/cpu/fold.h"
#include "kernels/cpu/cpu.h"
#include "kernels/cpu/parallel.h"
#include "kernels/cpu/typed.h"

enum { ENOUGH_PIECES = 64, LEAST_PART_LENGTH = 512 };
enum { SHORT_LINE = 128 }; /* so finding a piece would cost as much as folding it */

static spx_status prepare_fold(struct context *context, struct task *task)
{
    struct fold_job *job;

    SPX_TRY(context_host_scratch(context, sizeof *job, &job));
    task->plan = job;
    SPX_TRY(task_folding(context, task, &job->folding, &job->rows));
    if (job->rows || job->folding.lines == 0)
        return SPX_OK;

    const struct folding *folding = &job->folding;
    job->band_lines =
        folding->stride == 1 && folding->length > SHORT_LINE ? 1 : SPX_MIN_OF(folding->lines, BAND_LINES);
    job->bands = (folding->lines + job->band_lines - 1) / job->band_lines;
    job->parts =
        1 + SPX_MIN_OF(folding->length / SPX_MAX_OF(PARALLEL_ITEMS / job->band_lines, LEAST_PART_LENGTH),
                       (ENOUGH_PIECES - 1) / job->bands);
    return job->parts > 1 ? SCRATCH(context, job->partials, folding->lines * job->parts) : SPX_OK;
}

static spx_status launch_fold(struct context *context, struct task *const *tasks, size_t count)
{
    static task_fn *const typed[] = TYPED_TABLE(cpu_fold);

    (void)context;
    for (size_t t = 0; t < count; t++)
        typed[tasks[t]->dtype](tasks[t]);
    return SPX_OK;
}

const struct kernel cpu_fold_kernel = {.prepare = prepare_fold, .launch = launch_fold};
