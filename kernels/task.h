/* A request as a kernel sees it, and the kernel's side of the bargain. */
#pragma once

#include "kernels/contents.h"
#include "kernels/steps/scalar.h"
#include "protocol/ops.h"

enum { MAX_OUTPUTS = 2, MAX_GROUP = 64 };

/* A slot of the request. All NULL where it is left out. */
struct operand {
    const spx_meta *meta;
    const struct contents *contents; /* of an input; once the task has started, they may be its result */
    struct buffer *read;             /* the input's elements or values, as they were before that */

    /* Dense: the elements, for outputs too. An output is no input, unless that one is ROLE_STREAMED, and
     * holds rubbish unless it is read. A dense operand's trans_a or trans_b is the kernel's to apply. */
    void *data;
    struct buffer *buffer;

    /* A sparse input as plain CSR, after trans_a or trans_b. NULL if ROLE_AS_STORED: use operand_matrix. */
    struct matrix *matrix;
};

/* How far a solve has come. Its lane writes this, and the front end reads it meanwhile. */
struct tidings {
    pthread_mutex_t lock;
    spx_outcome outcome;
};

struct task {
    const struct request *request;
    spx_dtype dtype;
    const struct kernel *kernel;
    struct operand operands[SLOT_COUNT];
    void *inline_bytes; /* the request's data, or room for the reply's */

    struct tidings *tidings; /* of a solve */
    bool is_frugal;          /* it takes no `room` */

    /* For `prepare` to set, if it likes. */
    int variant;
    size_t cost_bytes;      /* the memory traffic; starts as the size of the operands */
    const void *fusion_key; /* long tasks share a launch only if this is the same, and not NULL */
    const void *plan;
    void *scratch;
    void *room; /* more scratch, which only makes it faster */
    unsigned *counters;

    /* For a long `run` to set before it returns, so that others get its lane. The rest of the work is done by
     * this on a later turn, with all that the task holds. It may set it again, and must get no more plans. */
    spx_status (*resume)(struct context *context, struct task *task);

    /* New contents for the outputs; after the task, their old ones. */
    struct contents results[MAX_OUTPUTS];
    bool writes_region;
    /* Copies that go before the launch. */
    struct copy copies[SLOT_COUNT];
    size_t copy_count;
};

/* What tasks must have in common to share a launch. */
struct task_sort {
    const struct kernel *kernel;
    spx_dtype dtype;
    int variant;
};

static inline struct task_sort sort_of_task(const struct task *task)
{
    const struct task_sort sort = {task->kernel, task->dtype, task->variant};

    return sort;
}

static inline bool task_is_of(const struct task *task, struct task_sort sort)
{
    return task->kernel == sort.kernel && task->dtype == sort.dtype && task->variant == sort.variant;
}

/* A kernel either has `run`, or some of `prepare` and `launch`. */
struct kernel {
    /* Straight-line code on a lane. May wait, read back and fail. */
    spx_status (*run)(struct context *context, struct task *task);

    /* Tried on the actor first: gets plans and scratch, and queues nothing unless context->may_wait. */
    spx_status (*prepare)(struct context *context, struct task *task);
    /* Queues up to MAX_GROUP prepared tasks of any clients, in as few launches as it can, giving each the
     * bits that it would get alone. Allocates nothing, never waits, and fails only if the device has. */
    spx_status (*launch)(struct context *context, struct task *const *tasks, size_t count);
    /* Optional. The same, for tasks that must take effect one after the other. */
    spx_status (*launch_chain)(struct context *context, struct task *const *tasks, size_t count);

    bool shares_output; /* its dense output comes from task_share_buffer, so none is allocated */
    bool is_transfer;   /* long ones use the copy engines, beside other kernels */
};

/* A sparse input as plain CSR, transposed and conjugated as asked; the operand's own trans is not applied. */
spx_status operand_matrix(struct context *context, const struct operand *operand, bool transpose,
                          bool conjugate, struct matrix **out);

/* Makes `matrix` a sparse output. Takes its own reference. */
void task_set_matrix(struct task *task, int slot, struct matrix *matrix);

/* Makes the first output a matrix on `pattern`, whose values the kernel writes at the operand's `data`. */
spx_status task_share_pattern(struct context *context, struct task *task, struct pattern *pattern);

/* Gives a dense output the elements in `buffer`, by sharing it wherever it can. */
spx_status task_share_buffer(struct context *context, struct task *task, int slot, struct buffer *buffer);

/* Copies now on a lane, or before the launch on the actor. */
spx_status task_copy(struct context *context, struct task *task, struct copy copy);

/* `slot` is SLOT_ALPHA or SLOT_BETA. */
struct scalar task_scalar(const struct task *task, int slot);

/* The kernels that every backend shares, written over steps and primitives. NULL if there is none. */
const struct kernel *shared_kernel(const struct request *request, spx_kind kind);
