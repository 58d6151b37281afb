/* The ops that work element by element, on dense arrays or on a sparse matrix's values. Each describes a task
 * as the arguments of a step, and a group of tasks is one run of that step. */
#include "kernels/ops/kernels.h"
#include "kernels/primitives.h"
#include "kernels/step.h"

/* A dense operand's elements, or a sparse one's values. */
static const void *values_of(const struct operand *operand)
{
    return operand->matrix ? operand->matrix->values : operand->data;
}

static int64_t output_count(const struct task *task)
{
    const struct matrix *matrix = task->operands[1].matrix;

    return matrix ? matrix->pattern->nnz : meta_elements(task->operands[0].meta);
}

/* Defines launch_NAME, over NAME_arguments. */
#define DEFINE_LAUNCH(name, dtype)                                                                           \
    static spx_status launch_##name(struct context *context, struct task *const *tasks, size_t count)        \
    {                                                                                                        \
        struct name##_step arguments[MAX_GROUP];                                                             \
        int64_t items[MAX_GROUP];                                                                            \
                                                                                                             \
        for (size_t t = 0; t < count; t++) {                                                                 \
            arguments[t] = name##_arguments(tasks[t]);                                                       \
            items[t] = output_count(tasks[t]);                                                               \
        }                                                                                                    \
        return context->backend->run_step(context, STEP_##name, dtype, arguments, items, count);             \
    }

/* How far apart an array's batches, rows and columns lie; 0 where it has one, so that it broadcasts. */
struct strides {
    int64_t batch, row, col;
};

static struct strides strides_of(const spx_meta *meta)
{
    const int64_t rows = meta_rows(meta), cols = meta_cols(meta);
    const bool by_columns = meta->ndim > 1 && meta->order == SPX_COL_MAJOR;

    return (struct strides){meta_batch(meta) == 1 ? 0 : rows * cols,
                            rows == 1    ? 0
                            : by_columns ? 1
                                         : cols,
                            cols == 1    ? 0
                            : by_columns ? rows
                                         : 1};
}

static struct view view_of(const void *data, const spx_meta *meta, const spx_meta *out)
{
    if (!data || meta_elements(meta) == 1)
        return (struct view){data};

    const struct strides own = strides_of(meta), whole = strides_of(out);
    const int32_t rows = (int32_t)meta_rows(out), cols = (int32_t)meta_cols(out);

    if (own.batch == whole.batch && own.row == whole.row && own.col == whole.col)
        return (struct view){data, .element_stride = 1};
    if (out->order == SPX_COL_MAJOR)
        return (struct view){data, own.row, own.col, own.batch, rows, cols};
    return (struct view){data, own.col, own.row, own.batch, cols, rows};
}

static struct fill_values_step fill_values_arguments(const struct task *task)
{
    return (struct fill_values_step){task->operands[0].data, task_scalar(task, SLOT_ALPHA)};
}

static struct indices indices_in(const struct operand *operand)
{
    return (struct indices){operand->data, operand->meta && operand->meta->dtype == SPX_I64};
}

static struct spread_indices_step spread_indices_arguments(const struct task *task)
{
    const bool is_cast = task->request->op == OP_CAST;

    return (struct spread_indices_step){indices_in(&task->operands[0]),
                                        indices_in(&task->operands[is_cast ? 1 : SLOT_ALPHA]), is_cast,
                                        (int64_t)task->request->alpha.re};
}

static struct axpby_step axpby_arguments(const struct task *task)
{
    return (struct axpby_step){task->operands[0].data, task->operands[1].data, task_scalar(task, SLOT_ALPHA),
                               task_scalar(task, SLOT_BETA)};
}

static struct broadcast_step broadcast_arguments(const struct task *task)
{
    const struct operand *out = &task->operands[0], *a = &task->operands[1], *b = &task->operands[2];

    return (struct broadcast_step){out->data, view_of(values_of(a), a->meta, out->meta),
                                   view_of(b->data, b->meta, out->meta), task->request->op};
}

static struct scale_values_step scale_values_arguments(const struct task *task)
{
    const struct operand *a = &task->operands[1], *rows = &task->operands[2], *cols = &task->operands[3];
    const spx_meta column = meta_matrix(task->dtype, SPX_ROW_MAJOR, meta_rows(a->meta), 1);

    return (struct scale_values_step){
        task->operands[0].data,
        values_of(a),
        task_scalar(task, SLOT_ALPHA),
        {view_of(rows->data, &column, a->meta), view_of(cols->data, cols->meta, a->meta)},
        {task->plan, a->matrix && cols->data ? a->matrix->pattern->columns : NULL}};
}

static struct cast_values_step cast_values_arguments(const struct task *task)
{
    return (struct cast_values_step){task->operands[0].data, values_of(&task->operands[1]), task->dtype};
}

static struct map_cheap_step map_cheap_arguments(const struct task *task)
{
    const struct request *request = task->request;

    return (struct map_cheap_step){
        {task->operands[0].data, values_of(&task->operands[1]), request->function, request->p, request->q}};
}

static struct map_costly_step map_costly_arguments(const struct task *task)
{
    return (struct map_costly_step){map_cheap_arguments(task).map};
}

DEFINE_LAUNCH(fill_values, tasks[0]->dtype)
DEFINE_LAUNCH(spread_indices, tasks[0]->dtype)
DEFINE_LAUNCH(axpby, tasks[0]->dtype)
DEFINE_LAUNCH(broadcast, tasks[0]->dtype)
DEFINE_LAUNCH(scale_values, tasks[0]->dtype)
DEFINE_LAUNCH(cast_values, tasks[0]->request->meta.dtype)
DEFINE_LAUNCH(map_cheap, tasks[0]->dtype)
DEFINE_LAUNCH(map_costly, tasks[0]->dtype)

static spx_status prepare_values(struct context *context, struct task *task)
{
    const struct matrix *in = task->operands[1].matrix;

    return in ? task_share_pattern(context, task, in->pattern) : SPX_OK;
}

static spx_status prepare_scale(struct context *context, struct task *task)
{
    const int32_t *rows = NULL;

    if (task->operands[1].matrix && task->operands[2].data)
        SPX_TRY(pattern_rows(context, task->operands[1].matrix->pattern, &rows));
    task->plan = rows;
    return prepare_values(context, task);
}

static spx_status prepare_cast(struct context *context, struct task *task)
{
    task->variant = (int)task->request->meta.dtype;
    return prepare_values(context, task);
}

static spx_status prepare_map(struct context *context, struct task *task)
{
    const spx_function f = task->request->function;
    const bool is_costly = f == SPX_LOG1P || f == SPX_EXPM1 || (f == SPX_POWER && task->request->p != 2) ||
                           (dtype_is_complex(task->dtype) && (f == SPX_ABS || f == SPX_SQRT));

    task->variant = is_costly;
    return prepare_values(context, task);
}

static spx_status launch_fill(struct context *context, struct task *const *tasks, size_t count)
{
    return (dtype_is_index(tasks[0]->dtype) ? launch_spread_indices : launch_fill_values)(context, tasks,
                                                                                          count);
}

static spx_status launch_cast(struct context *context, struct task *const *tasks, size_t count)
{
    const spx_dtype to = tasks[0]->request->meta.dtype;

    return (dtype_is_index(to) ? launch_spread_indices : launch_cast_values)(context, tasks, count);
}

static spx_status launch_map(struct context *context, struct task *const *tasks, size_t count)
{
    return (tasks[0]->variant ? launch_map_costly : launch_map_cheap)(context, tasks, count);
}

const struct kernel fill_kernel = {.launch = launch_fill};
const struct kernel axpby_kernel = {.launch = launch_axpby};
const struct kernel broadcast_kernel = {.launch = launch_broadcast};
const struct kernel scale_kernel = {.prepare = prepare_scale, .launch = launch_scale_values};
const struct kernel cast_kernel = {.prepare = prepare_cast, .launch = launch_cast};
const struct kernel map_kernel = {.prepare = prepare_map, .launch = launch_map};
