/* What an id stands for on the device. */
#pragma once

#include "kernels/matrix.h"

/* How the entries of an upload became a matrix's, so that new values can come in the same order. */
struct assembly {
    refcount refs;
    int64_t count;        /* entries uploaded */
    struct buffer *order; /* the uploaded positions, sorted, as i32 if they fit; NULL if they came sorted */
    struct buffer
        *starts; /* i64, nnz + 1: where each entry's run of duplicates starts; NULL if there were none */
};

/* Each pointer is a reference. All zeros is nothing. */
struct contents {
    struct buffer *buffer; /* a dense array's elements, copied before a write if another shares them */
    struct matrix *matrix;
    bool transposed;           /* the object is `matrix` transposed, as CSC is */
    struct assembly *assembly; /* of `matrix`, if it was uploaded */
    struct source *source;     /* in place of the above, for what is loaded on use */
};

/* Contents that can be put on any device when needed, and evicted like a plan. */
struct source {
    refcount refs;
    /* Gives contents that the caller owns. */
    spx_status (*load)(struct context *context, struct source *source, struct contents *out);
    void (*destroy)(struct source *source);
    bool is_pinned;                            /* its maker keeps it on a device, so eviction gains nothing */
    struct account *accounts[SPX_MAX_DEVICES]; /* who pays, by device */
    struct plan *resident[SPX_MAX_DEVICES];
};

struct source *source_ref(struct source *source);
void source_unref(struct source *source);

/* Takes new references. */
struct contents contents_share(const struct contents *contents);
void contents_fini(struct contents *contents);

/* Gives `contents` itself, or its source's on this device. */
spx_status contents_resolve(struct context *context, const struct contents *contents,
                            const struct contents **out);
