/* slice and paste on dense arrays: copies between two strided views. */
#include "kernels/ops/kernels.h"
#include "kernels/primitives.h"
#include "kernels/step.h"

enum { SHORT_RUN = 8 };    /* a team is better spent across such runs than along them */
enum { MEMBER_SHARE = 2 }; /* of a span, since a GPU thread's copies wait for each other */

static int64_t stride_of(const spx_meta *meta, int axis)
{
    const bool by_columns = meta->ndim > 1 && meta->order == SPX_COL_MAJOR;

    if (axis == meta->ndim - 1)
        return by_columns ? meta_rows(meta) : 1;
    if (axis == meta->ndim - 2)
        return by_columns ? 1 : meta_cols(meta);
    return meta_rows(meta) * meta_cols(meta);
}

/* The axes with several places, innermost of `whole` first. `part` lines up with the kept ones from the last,
 * and repeats along those that it lacks. */
static int list_axes(const struct request *request, const spx_meta *whole, const spx_meta *part,
                     struct window_axis *axes)
{
    int count = 0;

    for (int axis = whole->ndim - 1, own = part->ndim; axis >= 0; axis--) {
        own -= request->step[axis] != 0;
        if (request->meta.shape[axis] == 1)
            continue;

        const int place = count > 0 && whole->order == SPX_COL_MAJOR && axis == whole->ndim - 2 ? 0 : count;
        axes[count++] = axes[place];
        axes[place] =
            (struct window_axis){request->meta.shape[axis], request->step[axis] * stride_of(whole, axis),
                                 own < 0 || part->shape[own] == 1 ? 0 : stride_of(part, own)};
    }
    return count;
}

/* Joins each axis to the one before if it goes on where that ends, and pads the list. */
static void join_axes(struct window_axis *axes, int count)
{
    int kept = SPX_MIN_OF(count, 1);

    for (int i = 1; i < count; i++) {
        struct window_axis *inner = &axes[kept - 1];

        if (axes[i].in_whole == inner->in_whole * inner->extent &&
            axes[i].in_part == inner->in_part * inner->extent)
            inner->extent *= axes[i].extent;
        else
            axes[kept++] = axes[i];
    }
    while (kept < SPX_MAX_NDIM)
        axes[kept++] = (struct window_axis){1, 1, 1};
}

static int64_t first_place(const struct request *request, const spx_meta *whole)
{
    int64_t place = 0;

    for (int axis = 0; axis < whole->ndim; axis++)
        place += request->start[axis] * stride_of(whole, axis);
    return place;
}

static spx_status write_alpha(struct context *context, const struct task *task, void *element)
{
    const struct fill_values_step step = {element, task_scalar(task, SLOT_ALPHA)};

    return context->backend->run_step(context, STEP_fill_values, task->dtype, &step, &(int64_t){1}, 1);
}

static spx_status move_window(struct context *context, const struct task *task)
{
    const bool pastes = task->request->op == OP_PASTE;
    const struct operand *whole = &task->operands[!pastes], *part = &task->operands[pastes];
    const int team = context->backend->primitives->team;
    const size_t size = spx_dtype_size(task->dtype);
    struct copy_window_step step = {.part = part->data, .whole = whole->data, .pastes = pastes, .size = size};
    struct window_axis *axes = step.axes;

    if (meta_elements(&task->request->meta) == 0)
        return SPX_OK;
    step.origin = first_place(task->request, whole->meta);
    if (!part->meta && meta_elements(&task->request->meta) == 1)
        return write_alpha(context, task, (char *)whole->data + (size_t)step.origin * size);
    if (!part->meta)
        SPX_TRY(write_alpha(context, task, step.part = (void *)task->plan));
    step.span = team > 1 ? team * MEMBER_SHARE : SPAN;
    join_axes(axes, list_axes(task->request, whole->meta, part->meta ? part->meta : &(spx_meta){0}, axes));
    if (axes[1].extent == 1 && axes[0].in_whole == 1 && axes[0].in_part == 1) {
        void *run = (char *)whole->data + (size_t)step.origin * size;

        return context_copy(context, pastes ? run : part->data, pastes ? part->data : run,
                            (size_t)axes[0].extent * size);
    }
    if (axes[0].extent < SPX_MIN_OF(SHORT_RUN, axes[1].extent)) {
        const struct window_axis inner = axes[0];

        axes[0] = axes[1];
        axes[1] = inner;
    }

    const int64_t items =
        team_items(context, pieces_of(axes[0].extent, step.span) * axes[1].extent * axes[2].extent);
    return context->backend->run_step(context, STEP_copy_window, SPX_F64, &step, &items, 1);
}

/* It touches only the window, in lines of cache at worst. */
static spx_status prepare_window(struct context *context, struct task *task)
{
    enum { LINE_BYTES = 64 };
    const size_t touched_bytes = (size_t)meta_elements(&task->request->meta) * LINE_BYTES;

    if (task->copy_count == 0)
        task->cost_bytes = SPX_MIN_OF(task->cost_bytes, touched_bytes);
    return task->operands[1].meta ? SPX_OK
                                  : context_scratch(context, 1, spx_dtype_size(task->dtype), &task->plan);
}

static spx_status launch_window(struct context *context, struct task *const *tasks, size_t count)
{
    for (size_t t = 0; t < count; t++)
        SPX_TRY(move_window(context, tasks[t]));
    return SPX_OK;
}

const struct kernel window_kernel = {.prepare = prepare_window, .launch = launch_window};
