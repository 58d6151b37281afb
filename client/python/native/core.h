/* The inside of spx._core. The GIL guards all of its state; whatever may wait in libspx runs without it. */
#pragma once

#include "client/python/native/values.h"

#include "client/client.h"

enum { MOST_SPARES = 4, MOST_REGIONS = 32, MOST_DEMANDS = 8 };

/* A vector in memory that is shared with the daemon. */
struct region {
    spx_object *object;
    bool is_taken;
    uint64_t last_use;
};

/* How often vectors of one size were asked for. */
struct demand {
    spx_meta meta;
    int count;
};

/* One connection. When another replaces it, it lasts until its last call and its last lent region end. */
struct session {
    spx_client *client;
    size_t refs;
    uint64_t number;

    spx_object *spares[MOST_SPARES]; /* dead results, which later products overwrite */
    size_t next_spare;

    struct region regions[MOST_REGIONS];
    struct demand demands[MOST_DEMANDS];
    size_t next_demand;
    uint64_t clock;
};

/* An object in the daemon. Any threads may use it while they hold a reference. It is overwritten only by an
 * assignment that holds the sole one. */
struct handle {
    size_t refs;
    uint64_t session_number;
    spx_object *object; /* not to be touched once its session is replaced */
    spx_meta meta;
    spx_future made;
    bool is_product;
    PyObject *notes; /* a dict for what Python remembers about these contents */
};

/* spx._core.Resident. Changing a matrix or an array binds it to another handle. */
struct resident {
    PyObject base;
    struct handle *handle;
};

/* One stay in libspx: hold the operands, begin, call without the GIL, and end. */
struct visit {
    struct session *session;
    struct handle *held[SLOT_COUNT];
    size_t held_count;
    spx_object *made[2]; /* become the results */
    spx_future done;
    bool is_product;
    PyThreadState *thread, *outer;
};

/* session.c */
extern PyMethodDef session_functions[];
struct session *session_current(uint64_t number); /* NULL if that one has been replaced */
void session_unref(struct session *session);

/* These fail with an exception set, and the visit is then over. */
spx_object *visit_hold(struct visit *visit, PyObject *resident);
bool visit_join(struct visit *visit); /* sets `session`, if that is needed before it begins */
bool visit_begin(struct visit *visit);
void visit_abandon(struct visit *visit);

/* Gives None, a Resident or a pair of them, for what was made; or NULL. */
PyObject *visit_end(struct visit *visit, spx_status status);

/* Waits, and gives the first failure of this thread up to that request, or else the request's own. */
spx_status await_request(spx_client *client, spx_future future);

/* resident.c */
extern PyTypeObject *resident_type;
extern PyMethodDef resident_functions[];
bool resident_add_type(PyObject *module);
struct handle *resident_handle(PyObject *resident); /* borrowed */
PyObject *resident_wrap(struct handle *handle);     /* takes the reference */
void handle_unref(struct handle *handle);

/* indices.c, submit.c, transfers.c */
extern PyMethodDef index_functions[], submit_functions[], transfer_functions[];

/* matvec.c: op(A) x, or NotImplemented unless x is a resident or contiguous NumPy vector of A's type. */
bool matvec_init(void);
PyObject *matvec(PyObject *a, PyObject *x, spx_trans trans);

/* recycle.c */
bool recycle_init(void);
void spare_keep(struct session *session, spx_object *object);
spx_object *spare_take(struct session *session, const spx_meta *meta); /* or NULL */

/* NULL unless such vectors are in steady demand and there is room. It may have set an exception then. */
struct region *region_take(struct session *session, const spx_meta *meta);
void region_return(struct session *session, struct region *region, bool is_sound);
spx_object *region_at(const struct session *session, const void *data, const spx_meta *meta);
PyObject *region_lend(struct session *session,
                      struct region *region); /* a buffer that returns it at its end */
