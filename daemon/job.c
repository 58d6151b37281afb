/* A job's life: the pool, the attempt, and failure. */
#include "daemon/job.h"

#include <stdlib.h>
#include <string.h>

enum { POOL_JOBS = 4096 };

const struct job_vtable plain_job = {REQUEST_JOB};

const char *job_op_name(const struct job *job)
{
    return job->request.op < OP_COUNT ? op_table[job->request.op].name : "request";
}

spx_dtype job_dtype(const struct job *job)
{
    return job->dtype;
}

struct job *job_create(struct job_pool *pool)
{
    struct job *job = pool->free;

    if (job) {
        pool->free = job->next_reply;
        pool->count--;
    } else if ((job = aligned_alloc(CACHE_LINE, sizeof *job))) {
        memset(job, 0, sizeof *job);
    } else {
        return NULL;
    }
    memset(job, 0, offsetof(struct job, request));
    job->vtable = &plain_job;
    job->next_reply = NULL;
    job->inline_bytes = 0;
    job->is_finished = job->is_answered = false;
    if (job->fence_counter)
        job->fence_counter = NULL;
    return job;
}

static void job_free(struct job *job)
{
    holds_fini(&job->holds);
    free(job);
}

void job_destroy(struct job_pool *pool, struct job *job)
{
    if (job->vtable->fini)
        job->vtable->fini(job);
    if (job->status != SPX_OK) {
        free(job->message);
        job->message = NULL;
    }
    for (int i = 0; i < MAX_OUTPUTS; i++)
        free(job->dying[i]);
    if (pool->count == POOL_JOBS) {
        job_free(job);
        return;
    }
    job->next_reply = pool->free;
    pool->free = job;
    pool->count++;
}

void job_pool_fini(struct job_pool *pool)
{
    for (struct job *job; (job = pool->free); job_free(job))
        pool->free = job->next_reply;
}

void job_fail(struct job *job, spx_status status)
{
    if (job->status != SPX_OK)
        return;
    spx_set_message("%s: %s", job->vtable->op_name(job), spx_error_message());
    job->message = strdup(spx_error_message());
    job->status = status;
}

const char *job_message(const struct job *job)
{
    return job->message ? job->message : "the daemon is out of host memory";
}

/* The ops that take `keep` fail, if at all, before they write. */
static void poison_outputs(struct job *job, const char *cause)
{
    for (int slot = 0; slot < MAX_OUTPUTS; slot++)
        if (job->outputs >> slot & 1 && job->objects[slot]->cause != cause &&
            !(job->request.keeps && job->objects[slot]->meta.kind == SPX_DENSE))
            object_poison(job->objects[slot], job->status, cause);
}

void job_abort(struct job *job, spx_status status)
{
    job_fail(job, status);
    poison_outputs(job, job_message(job));
}

/* A region's bytes are the client's own, so it serves even when poisoned, unless it never got any memory. */
static bool is_spoiled(const struct object *object, unsigned roles)
{
    return object->poison != SPX_OK && roles & ROLE_READ && !(roles & ROLE_REGION && object->contents.buffer);
}

/* Passes the first cause on, so that it is still told at the end of a long chain. */
static bool inherits_failure(struct job *job)
{
    for (int slot = 0; slot < SLOT_COUNT; slot++) {
        const struct object *object = job->objects[slot];

        if (!object || !is_spoiled(object, request_roles(&job->request, slot)))
            continue;

        const char *cause = object->cause ? object->cause : "an earlier request";
        job_fail(job, spx_fail(object->poison, "%s comes from a request that failed: %s",
                               request_slot_name(&job->request, slot), cause));
        poison_outputs(job, cause);
        return true;
    }
    return false;
}

static void drop_holds(struct job *job)
{
    task_fini(&job->task);
    holds_drop_to(&job->holds, 0);
}

bool job_try(struct job *job, struct context *context)
{
    const bool resumes = job->task.resume;

    job->task.kernel = resumes ? job->task.kernel : NULL;
    if (job->status != SPX_OK) {
        poison_outputs(job, job_message(job));
        return true;
    }
    if ((!resumes && inherits_failure(job)) || !job->vtable->dispatch)
        return true;
    context->holds = &job->holds;
    context->interrupt = &job->interrupt;

    spx_status status = context_check(context);
    if (status == SPX_OK)
        status = resumes ? task_resume(context, &job->task) : job->vtable->dispatch(job, context);
    if (status != SPX_OK)
        drop_holds(job);
    if (status != SPX_OK && status != SPX_ERR_AGAIN)
        job_abort(job, status);
    return status != SPX_ERR_AGAIN;
}

void job_retire(struct job *job)
{
    drop_holds(job);
    for (int i = 0; i < MAX_OUTPUTS; i++)
        if (job->dying[i])
            object_clear(job->dying[i]);
    if (job->vtable->retire)
        job->vtable->retire(job);
    job->state = JOB_NEW;
}
