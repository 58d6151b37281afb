/* Sharing, dropping and loading contents. */
#include "kernels/contents.h"

#include <stdlib.h>

struct source *source_ref(struct source *source)
{
    if (source)
        refcount_up(&source->refs);
    return source;
}

void source_unref(struct source *source)
{
    if (!source || !refcount_down(&source->refs))
        return;
    plan_drop_all(source->resident, SPX_MAX_DEVICES);
    source->destroy(source);
}

struct contents contents_share(const struct contents *contents)
{
    buffer_ref(contents->buffer);
    matrix_ref(contents->matrix);
    source_ref(contents->source);
    if (contents->assembly)
        refcount_up(&contents->assembly->refs);
    return *contents;
}

void contents_fini(struct contents *contents)
{
    struct assembly *assembly = contents->assembly;

    buffer_unref(contents->buffer);
    matrix_unref(contents->matrix);
    source_unref(contents->source);
    if (assembly && refcount_down(&assembly->refs)) {
        buffer_unref(assembly->order);
        buffer_unref(assembly->starts);
        free(assembly);
    }
    *contents = (struct contents){0};
}

static void drop_contents(void *contents)
{
    contents_fini(contents);
}

static spx_status build_resident(struct context *context, struct plan *plan, void *owner, void *payload)
{
    struct source *source = owner;
    struct contents *contents = payload;

    SPX_TRY(source->load(context, source, contents));

    const size_t size = contents->matrix ? matrix_bytes(contents->matrix) : contents->buffer->size;
    return plan_keep(plan, drop_contents, contents, source->is_pinned ? 0 : size);
}

spx_status contents_resolve(struct context *context, const struct contents *contents,
                            const struct contents **out)
{
    static const struct plan_type resident = {sizeof(struct contents), build_resident};
    struct source *source = contents->source;
    const int device = context->device->index;

    *out = contents;
    return source ? plan_get(context, &source->resident[device], &resident, source, source->accounts[device],
                             out)
                  : SPX_OK;
}
