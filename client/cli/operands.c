/* Loads a job's operands: from files or names, into their forms, and into one type as NumPy would choose it.
 */
#include "client/cli/job.h"
#include "client/cli/objects.h"
#include "client/cli/progress.h"
#include "client/io/file_name.h"
#include "client/io/real.h"
#include "protocol/ops.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static const struct input *input_at(const struct job *job, int slot)
{
    const struct command *command = job->arguments->command;

    return &command->inputs[command->repeats ? SPX_MIN_OF(slot, command_operand_count(command) - 1) : slot];
}

/* Reading ***********************************************************************************************/

static bool is_named_edges(const char *path)
{
    return file_name_split(path).format == FILE_EDGES;
}

/* --edge-list and --table pass over the operands that they cannot be meant for. */
static struct spx_read_options read_options(const struct job *job, const char *path, enum form form)
{
    const struct value *shape = &job->values[FLAG_SHAPE];

    return (struct spx_read_options){
        .has_dtype = job_has(job, FLAG_DTYPE) && form != FORM_INDICES,
        .dtype = job->values[FLAG_DTYPE].integer,
        .edge_list = job_has(job, FLAG_EDGE_LIST) && form < FORM_DENSE,
        .expects_dense = form >= FORM_ELEMENTS && !is_named_edges(path) && !job_has(job, FLAG_EDGE_LIST),
        .table = job_has(job, FLAG_TABLE) && !is_named_edges(path),
        .one_based = job_has(job, FLAG_ONE_BASED),
        .shape = {shape->shape[0], shape->shape[1]},
    };
}

/* Indices are checked here, so that a message can quote them as the user counts. */
static spx_status fill_indices(const spx_dense *values, int base, int64_t extent, spx_dense *indices)
{
    if (dtype_is_complex(values->dtype))
        return spx_fail(SPX_ERR_TYPE, "indices must be whole numbers, but these are complex");
    for (int64_t i = 0; i < indices->shape[0]; i++) {
        const double value = dtype_is_index(values->dtype)
                                 ? (double)integer_load(values->dtype, values->data, i)
                                 : real_load(values->dtype, values->data, i);

        if (value != trunc(value) || fabs(value) > 0x1p53)
            return spx_fail(SPX_ERR_INDEX, "element %" PRId64 " is %.17g, which is no index", i + base,
                            value);
        if (value < base || value >= (double)(extent + base))
            return spx_fail(SPX_ERR_INDEX, "element %" PRId64 " is %.0f, outside %d to %" PRId64, i + base,
                            value, base, extent + base - 1);
        ((int64_t *)indices->data)[i] = (int64_t)value - base;
    }
    return SPX_OK;
}

/* Files hold values, and the daemon casts no value to an index. `out` is one of job->in. */
static spx_status upload_indices(struct job *job, const struct spx_data *data, spx_object **out)
{
    const spx_meta *indexed = spx_object_meta(job->in[0]);
    const bool are_columns = indexed->kind == SPX_SPARSE && out == &job->in[2]; /* after A and the rows */
    const int64_t extent = indexed->shape[are_columns];
    const spx_dense *values = &data->dense;
    struct spx_data indices;

    if (data->kind != SPX_DENSE || values->ndim > 2 ||
        (values->ndim == 2 && values->shape[0] != 1 && values->shape[1] != 1))
        return spx_fail(SPX_ERR_SHAPE, "indices must be one column or row of numbers, not a matrix");

    const int64_t count =
        (values->ndim > 0 ? values->shape[0] : 1) * (values->ndim > 1 ? values->shape[1] : 1);
    const spx_meta meta = meta_vector(SPX_I64, count);
    SPX_TRY(data_init_dense(&indices, &meta));

    spx_status status = fill_indices(values, job_has(job, FLAG_ONE_BASED), extent, &indices.dense);
    if (status == SPX_OK)
        status = object_upload(job->client, &indices, out);
    spx_data_fini(&indices);
    return status;
}

/* Worded as a failure, which makes the path printable. */
static void warn_of_table(const char *path, int side)
{
    in_file(path, spx_fail(SPX_ERR_FORMAT,
                           "read as an edge list; if it is a dense %d x %d table, say --table", side, side));
    fprintf(stderr, "spx-cli: %s\n", spx_error_message());
}

static spx_status load_file(struct job *job, const char *path, enum form form, spx_object **out)
{
    struct spx_data data;

    SPX_TRY(progress_read(path, read_options(job, path, form), &data, &job->file));
    job->has_edge_list |= strcmp(job->file.format, "edge list") == 0;
    if (job->file.table_side && !is_named_edges(path) && !job_has(job, FLAG_ONE_BASED))
        warn_of_table(path, job->file.table_side);

    spx_status status = job_connect(job);
    if (status == SPX_OK) {
        progress_wait_begin("uploading", path);
        status =
            form == FORM_INDICES ? upload_indices(job, &data, out) : object_upload(job->client, &data, out);
        status = progress_wait_end(in_file(path, status));
    }
    spx_data_fini(&data);
    return status;
}

static spx_status load_name(struct job *job, const char *name, enum form form, spx_object **out)
{
    struct spx_data data;

    SPX_TRY(job_connect(job));
    SPX_TRY(spx_open(job->client, out, bare_name(name)));
    if (form != FORM_INDICES ||
        (dtype_is_index(spx_object_meta(*out)->dtype) && !job_has(job, FLAG_ONE_BASED)))
        return SPX_OK;
    SPX_TRY(object_download(*out, &(spx_sparse){0}, &data));
    *out = NULL;

    const spx_status status = upload_indices(job, &data, out);
    spx_data_fini(&data);
    return in_file(name, status);
}

static spx_status load_factor(struct job *job, enum flag flag, spx_scalar *out)
{
    const struct value *value = &job->values[flag];

    *out = (spx_scalar){value->text ? value->re : 1, value->im};
    return value->text && *value->text == '@' ? load_name(job, value->text, FORM_ANY, &out->resident)
                                              : SPX_OK;
}

/* Forms *************************************************************************************************/

static spx_status make_array(spx_object **x)
{
    SPX_TRY(object_make_dense(x));
    SPX_TRY(object_flatten(x));
    return object_make_order(x, SPX_ROW_MAJOR);
}

static spx_status make_vector(const char *name, spx_object **x)
{
    const spx_meta *meta = spx_object_meta(*x);

    if (meta->ndim > 2 || (meta_rows(meta) != 1 && meta_cols(meta) != 1))
        return spx_fail(SPX_ERR_SHAPE, "%s must be a vector, but is a %s", name, meta_text(meta).text);
    SPX_TRY(object_make_column(x));
    return make_array(x);
}

static spx_status give_form(const struct input *input, spx_object **x)
{
    switch (input->form) {
    case FORM_MATRIX:
        return object_make_column(x);
    case FORM_SPARSE:
    case FORM_PATTERN:
        return object_make_sparse(x, 0);
    case FORM_DENSE:
        return object_make_dense(x);
    case FORM_ARRAY:
        return make_array(x);
    case FORM_VECTOR:
        return make_vector(input->name, x);
    case FORM_INDICES:
        return object_flatten(x);
    default:
        return SPX_OK;
    }
}

/* Types *************************************************************************************************/

/* The least value type that holds both; integers count as f64. */
static spx_dtype promote(spx_dtype a, spx_dtype b)
{
    const bool is_double =
        dtype_real(a) == SPX_F64 || dtype_real(b) == SPX_F64 || dtype_is_index(a) || dtype_is_index(b);

    if (a == b)
        return a;
    if (dtype_is_complex(a) || dtype_is_complex(b))
        return is_double ? SPX_C128 : SPX_C64;
    return is_double ? SPX_F64 : SPX_F32;
}

/* A typed number has no precision of its own, but may make the result complex. */
static spx_dtype promote_factor(spx_dtype dtype, const spx_scalar *factor)
{
    if (factor->resident)
        return promote(dtype, spx_object_meta(factor->resident)->dtype);
    return factor->im != 0 ? promote(dtype, SPX_C64) : dtype;
}

static spx_dtype common_type(const struct job *job)
{
    spx_dtype dtype = SPX_F64;

    if (job_has(job, FLAG_DTYPE))
        return job->values[FLAG_DTYPE].integer;
    for (int slot = 0, counted = 0; slot < MAX_SOURCES; slot++) {
        if (!job->in[slot] || input_at(job, slot)->form == FORM_INDICES ||
            input_at(job, slot)->form == FORM_PATTERN)
            continue;

        const spx_dtype own = spx_object_meta(job->in[slot])->dtype;
        dtype = counted++ ? promote(dtype, own) : own;
    }
    dtype = promote_factor(promote_factor(dtype, &job->alpha), &job->beta);
    return dtype_is_index(dtype) && !(op_table[job->arguments->command->op].dtypes >> dtype & 1) ? SPX_F64
                                                                                                 : dtype;
}

static spx_status give_type(enum form form, spx_dtype dtype, spx_object **x)
{
    /* A pattern's values are never read, so it may lose its imaginary parts. */
    if (form == FORM_PATTERN && dtype_is_complex(spx_object_meta(*x)->dtype) && !dtype_is_complex(dtype)) {
        spx_object *magnitudes = NULL;

        SPX_TRY(spx_map(&magnitudes, *x, SPX_ABS, 0, 0, NULL));
        *x = magnitudes;
    }
    return form == FORM_INDICES ? SPX_OK : object_make_type(x, dtype);
}

static spx_status give_types(struct job *job)
{
    const spx_dtype dtype = common_type(job);

    for (int slot = 0; slot < MAX_SOURCES; slot++)
        if (job->in[slot])
            SPX_TRY(in_file(job->arguments->sources[slot],
                            give_type(input_at(job, slot)->form, dtype, &job->in[slot])));
    if (job->alpha.resident)
        SPX_TRY(object_make_type(&job->alpha.resident, dtype));
    return job->beta.resident ? object_make_type(&job->beta.resident, dtype) : SPX_OK;
}

spx_status job_load(struct job *job)
{
    for (int slot = 0; slot < MAX_SOURCES; slot++) {
        const char *source = job->arguments->sources[slot];

        if (!source)
            continue;

        const struct input *input = input_at(job, slot);
        const bool is_name = *source == '@' || input->form == FORM_PUBLISHED;
        job->has_indices |= input->form == FORM_INDICES;
        SPX_TRY((is_name ? load_name : load_file)(job, source, input->form, &job->in[slot]));
        SPX_TRY(in_file(source, give_form(input, &job->in[slot])));
    }
    if (job_has(job, FLAG_SHAPE) && !job->has_edge_list)
        return spx_fail(SPX_ERR_INVALID, "--shape is for an edge list, and no operand is one");
    if (job_has(job, FLAG_ONE_BASED) && !job->has_edge_list && !job->has_indices)
        return spx_fail(SPX_ERR_INVALID,
                        "--one-based is for an edge list or indices to read, and no operand is "
                        "either; results count from 0");
    SPX_TRY(load_factor(job, FLAG_ALPHA, &job->alpha));
    SPX_TRY(load_factor(job, FLAG_BETA, &job->beta));
    return give_types(job);
}
