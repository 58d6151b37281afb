/* The commands that move, keep or drop elements. */
#include "client/cli/handlers.h"
#include "client/cli/objects.h"
#include "protocol/error.h"

/* The kind that the options other than --to call for, if any. */
static spx_kind implied_kind(const struct arguments *arguments)
{
    if (arguments_have(arguments, FLAG_THRESHOLD) || arguments_have(arguments, FLAG_FORMAT))
        return SPX_SPARSE;
    return arguments_have(arguments, FLAG_ORDER) ? SPX_DENSE : SPX_NONE;
}

spx_status check_convert(const struct arguments *arguments)
{
    const spx_kind asked = arguments->values[FLAG_TO].integer, implied = implied_kind(arguments);

    if (asked && implied && asked != implied)
        return spx_fail(SPX_ERR_INVALID,
                        "--threshold and --format go with --to sparse, and --order with --to dense");
    return SPX_OK;
}

/* Left to itself, the kind changes only for a file that cannot hold it. */
static spx_kind converted_kind(const struct job *job)
{
    const char *destination = arguments_destination(job->arguments, FLAG_OUTPUT);
    const spx_kind own = spx_object_meta(job->in[0])->kind;

    if (job_has(job, FLAG_TO))
        return job->values[FLAG_TO].integer;
    if (implied_kind(job->arguments))
        return implied_kind(job->arguments);
    if (*destination == '@' || spx_data_check_output(destination, own, SPX_F64) == SPX_OK)
        return own;
    return own == SPX_SPARSE ? SPX_DENSE : SPX_SPARSE;
}

spx_status run_convert(struct job *job)
{
    const spx_kind kind = converted_kind(job);
    spx_object **a = job_result(job);

    if (object_is_sparse(job->in[0]) && job_has(job, FLAG_THRESHOLD))
        return run_prune(job);
    *a = job->in[0];
    if (kind == SPX_SPARSE)
        return object_make_sparse(a, job->values[FLAG_THRESHOLD].re);
    SPX_TRY(job_make_dense(job, a, ".npz and .mtx hold it as it is"));
    return job_has(job, FLAG_ORDER) ? object_make_order(a, job->values[FLAG_ORDER].integer) : SPX_OK;
}

spx_status run_transpose(struct job *job)
{
    return spx_transpose(job_result(job), job->in[0], job_has(job, FLAG_CONJUGATE), NULL);
}

spx_status run_triangle(struct job *job)
{
    const bool lower = job->arguments->command->op == OP_TRIL;

    return (lower ? spx_tril : spx_triu)(job_result(job), job->in[0], job->values[FLAG_K].integer, NULL);
}

spx_status run_diagonal(struct job *job)
{
    return spx_diagonal(job_result(job), job->in[0], job->values[FLAG_K].integer, NULL);
}

static spx_format entry_order(const struct job *job)
{
    return job_has(job, FLAG_CSC) ? SPX_CSC : SPX_CSR;
}

spx_status run_diagonal_positions(struct job *job)
{
    return spx_diagonal_positions(job_result(job), job->in[0], entry_order(job), NULL);
}

spx_status run_split_lu(struct job *job)
{
    return spx_split_lu(&job->out[FLAG_LOWER], &job->out[FLAG_UPPER], job->in[0], NULL);
}

spx_status run_prune(struct job *job)
{
    return spx_prune(job_result(job), job->in[0], job->values[FLAG_THRESHOLD].re, NULL);
}

spx_status run_topk(struct job *job)
{
    spx_object **indices = job_has(job, FLAG_INDICES) ? &job->out[FLAG_INDICES] : NULL;

    SPX_TRY(object_flatten(&job->in[0]));
    return spx_topk(job_result(job), indices, job->in[0], job->values[FLAG_K].integer, NULL);
}

spx_status run_select(struct job *job)
{
    return spx_select(job_result(job), job->in[0], job->in[1], job->in[2], NULL);
}

spx_status run_pick(struct job *job)
{
    return spx_pick(job_result(job), job->in[0], job->in[1], job->in[2], NULL);
}

spx_status run_stack(struct job *job)
{
    const spx_axis axis = job_has(job, FLAG_AXIS) ? job->values[FLAG_AXIS].integer : SPX_BY_ROW;

    return spx_stack(job_result(job), job->in, (size_t)job->arguments->operand_count, axis, NULL);
}

spx_status run_values(struct job *job)
{
    return spx_values(job_result(job), job->in[0], entry_order(job), NULL);
}

spx_status run_set_values(struct job *job)
{
    return spx_set_values(job_result(job), job->in[0], job->in[1], true, NULL);
}

spx_status run_reshape(struct job *job)
{
    const spx_meta meta = job_sized_array(job, spx_object_meta(job->in[0])->dtype);

    return spx_reshape(job_result(job), job->in[0], &meta, NULL);
}

spx_status run_gather(struct job *job)
{
    return spx_gather(job_result(job), job->in[0], job->in[1], NULL);
}

spx_status run_scatter(struct job *job)
{
    if (spx_object_meta(job->in[0])->ndim == 2)
        SPX_TRY(object_make_row(&job->in[1]));
    SPX_TRY(spx_copy(job_result(job), job->in[0], NULL));
    return spx_scatter(*job_result(job), job->in[1], job->in[2], NULL);
}
