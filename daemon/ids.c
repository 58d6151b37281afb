/* The id table is an array, since clients pick small ids. */
#include "daemon/ids.h"

#include <stdlib.h>
#include <string.h>

static spx_status make_room(struct ids *ids, uint32_t id)
{
    if (id < ids->capacity)
        return SPX_OK;

    const size_t capacity = SPX_MIN_OF(2 * (size_t)id + 64, SPX_MAX_ID + 1);
    struct object **objects = reallocarray(ids->objects, capacity, sizeof(struct object *));
    if (!objects)
        return fail_host_memory();
    memset(objects + ids->capacity, 0, (capacity - ids->capacity) * sizeof(struct object *));
    *ids = (struct ids){objects, capacity};
    return SPX_OK;
}

spx_status ids_bind_new(struct ids *ids, struct job *job, int slot, const spx_meta *meta)
{
    const uint32_t id = job->request.ids[slot];
    struct object *object;

    SPX_TRY(make_room(ids, id));
    if (!(object = calloc(1, sizeof *object)))
        return fail_host_memory();
    object->meta = *meta;
    job->dying[slot] = ids->objects[id];
    job->objects[slot] = ids->objects[id] = object;
    job->outputs |= 1U << slot;
    return SPX_OK;
}

spx_status ids_bind_output(struct ids *ids, struct job *job, int slot, const spx_meta *meta)
{
    struct object *object = ids_find(ids, job->request.ids[slot]);

    if (!object || object->meta.kind != SPX_DENSE)
        return ids_bind_new(ids, job, slot, meta);
    job->objects[slot] = object;
    job->outputs |= 1U << slot;
    return SPX_OK;
}

static void bind_poisonable(struct ids *ids, struct job *job, int slot)
{
    if (job->objects[slot] && job->objects[slot]->meta.kind == SPX_NONE)
        job->outputs |= 1U << slot; /* it is read too, and carries the cause */
    else
        ids_bind_output(ids, job, slot, &(spx_meta){.kind = SPX_NONE});
}

void ids_bind_refused(struct ids *ids, struct job *job)
{
    const struct request *request = &job->request;

    for (int slot = 0; request->op < OP_COUNT && slot < MAX_OUTPUTS; slot++)
        if (request->ids[slot] && roles_are_output(request_roles(request, slot)) &&
            !(job->outputs >> slot & 1) && (slot == 0 || request->ids[slot] != request->ids[0]))
            bind_poisonable(ids, job, slot);
}

spx_status ids_release(struct ids *ids, struct job *job)
{
    const uint32_t id = job->request.ids[0];

    if (!(job->dying[0] = ids_find(ids, id)))
        return spx_fail(SPX_ERR_NOT_FOUND, "id %u names nothing", id);
    ids->objects[id] = NULL;
    return SPX_OK;
}

void ids_clear(const struct ids *ids)
{
    for (size_t id = 0; id < ids->capacity; id++)
        if (ids->objects[id])
            object_clear(ids->objects[id]);
}

void ids_fini(struct ids *ids)
{
    for (size_t id = 0; id < ids->capacity; id++)
        free(ids->objects[id]);
    free(ids->objects);
    *ids = (struct ids){0};
}
