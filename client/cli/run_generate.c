/* The commands that make something from nothing. */
#include "client/cli/families.h"
#include "client/cli/handlers.h"
#include "client/cli/objects.h"
#include "client/cli/progress.h"
#include "protocol/error.h"

#include <string.h>

spx_status run_fill(struct job *job)
{
    const spx_scalar value = {job->values[FLAG_VALUE].re, job->values[FLAG_VALUE].im};
    const spx_dtype natural = value.im != 0 ? SPX_C128 : SPX_F64;
    const spx_meta meta =
        job_sized_array(job, job_has(job, FLAG_DTYPE) ? job->values[FLAG_DTYPE].integer : natural);

    SPX_TRY(job_connect(job));
    return spx_fill(job->client, job_result(job), &meta, &value, NULL);
}

spx_status check_gen(const struct arguments *arguments)
{
    const char *name = arguments->values[FLAG_FAMILY].text;
    const struct value *size = &arguments->values[FLAG_SIZE];

    if (strcmp(name, DENSE_FAMILY) == 0)
        return SPX_OK;
    if (!spx_family_find(name))
        return spx_fail(SPX_ERR_INVALID, "there is no family '%s'", name);
    if (size->ndim > 1 || size->shape[0] < 1)
        return spx_fail(SPX_ERR_INVALID, "the SIZE of %s must be one number, 1 or more, not '%s'", name,
                        size->text);
    return SPX_OK;
}

static spx_status generate(const struct job *job, struct spx_data *out)
{
    const char *family = job->values[FLAG_FAMILY].text;
    const uint64_t seed = job_has(job, FLAG_SEED) ? (uint64_t)job->values[FLAG_SEED].integer : 1;
    const spx_meta meta = job_sized_array(job, SPX_F64);

    if (strcmp(family, DENSE_FAMILY) != 0) {
        out->kind = SPX_SPARSE;
        return spx_family_sparse(family, meta.shape[0], seed, &out->sparse);
    }
    SPX_TRY(data_init_dense(out, &meta));
    spx_family_values(out->dense.data, meta_elements(&meta), seed);
    return SPX_OK;
}

/* What goes to a file just as it was made needs no daemon. */
static spx_status hand_over(struct job *job, const struct spx_data *data)
{
    const char *destination = arguments_destination(job->arguments, FLAG_OUTPUT);

    if (*destination != '@' && !job_has(job, FLAG_DTYPE) && !job_has(job, FLAG_FORMAT))
        return progress_write(destination, data);
    SPX_TRY(job_connect(job));
    SPX_TRY(object_upload(job->client, data, job_result(job)));
    return job_has(job, FLAG_DTYPE) ? object_make_type(job_result(job), job->values[FLAG_DTYPE].integer)
                                    : SPX_OK;
}

spx_status run_gen(struct job *job)
{
    struct spx_data data;

    SPX_TRY(generate(job, &data));

    const spx_status status = hand_over(job, &data);
    spx_data_fini(&data);
    return status;
}
