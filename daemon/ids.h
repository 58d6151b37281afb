/* A connection's ids, and the objects that they name as of its latest request. On the front end. */
#pragma once

#include "daemon/job.h"

/* All zeros is an empty table. */
struct ids {
    struct object **objects;
    size_t capacity;
};

static inline struct object *ids_find(const struct ids *ids, uint32_t id)
{
    return id < ids->capacity ? ids->objects[id] : NULL;
}

/* Makes a new, empty object the job's output in `slot`. What the id named dies with the job. */
spx_status ids_bind_new(struct ids *ids, struct job *job, int slot, const spx_meta *meta);

/* The same, except that a dense array which the id names is written in place. */
spx_status ids_bind_output(struct ids *ids, struct job *job, int slot, const spx_meta *meta);

/* For a request that was refused: finds or makes the outputs that it must poison. */
void ids_bind_refused(struct ids *ids, struct job *job);

spx_status ids_release(struct ids *ids, struct job *job);

/* Drops every object's contents, on the actor, as the connection's last job. */
void ids_clear(const struct ids *ids);
void ids_fini(struct ids *ids);
