/* The inside of a client and its handles. `lock` guards all of it. */
#pragma once

#include "client/spx.h"
#include "protocol/channel.h"
#include "protocol/codec.h"
#include "protocol/error.h"
#include "protocol/polling.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/un.h>

/* The order in which set_values takes a matrix's values by default. A snapshot does not keep an upload's. */
enum value_order { ORDER_OF_CSR, ORDER_OF_UPLOAD, ORDER_IS_LOST };

struct spx_object {
    spx_client *client;
    uint32_t id;
    uint32_t epoch; /* the client's, when the daemon last knew this id */
    spx_meta meta;
    int64_t nnz;       /* -1 until the reply to `producer` */
    uint64_t producer; /* the latest request that wrote it */
    uint64_t solve;    /* the latest solve into it, or 0 */
    spx_outcome outcome;
    enum value_order value_order;

    char *name; /* with `version`, what it was opened or published as, for as long as it is still that */
    uint64_t version;

    void *shared, *copy_for_child; /* a shared array's mapping; a copy of it during a fork */
    size_t shared_bytes;
    bool is_private; /* a fork has replaced the mapping, so no other process writes it */

    spx_object *next_released;
};

/* Called, under the lock, with the result of a request that its caller waits for. */
typedef spx_status result_fn(spx_client *client, const msgpack_object *result, void *target);

/* A thread of the program. The threads that help it with a transfer act in its name. */
struct caller {
    atomic_bool gives_up;
};

struct pending {
    uint32_t sparse_ids[2], solution_id;
    bool may_fall_short, brings_descriptor;
    bool is_abandoned; /* its caller was interrupted, and no longer waits for the result */
    const struct caller *caller;
    struct expectation *expectation;
};

struct expectation {
    result_fn *read;
    void *target;
    spx_status status;
    char message[SPX_MESSAGE_BYTES];
};

enum { KEPT_FAILURES = 2 * SPX_MAX_IN_FLIGHT, MOST_SLOTS = 16 };

struct failure {
    uint64_t sequence;
    spx_status status;
    bool is_reported;
    const struct caller *caller;
    size_t others; /* later ones, forgotten before they were reported */
    char *message; /* NULL if there was no memory for it */
};

/* The shared array through which ordinary memory is uploaded and downloaded, cut into slots. */
struct staging {
    pthread_mutex_t lock; /* held for a whole transfer, and taken before the client's */
    spx_object *region;
    size_t wanted_bytes, slot_bytes, slots, next_slot;
    uint64_t busy_until[MOST_SLOTS];
    size_t inline_transfers; /* before there was a region */
    size_t cores;            /* when the region was made, since finding out reads files */
};

struct spx_client {
    pthread_mutex_t lock;
    pthread_cond_t progress;
    bool has_sleeper; /* a thread sleeps on the socket, and no other may receive */

    spx_config config;
    struct sockaddr_un address; /* the one named; empty to look for a daemon */
    char socket[108];
    bool started;
    int64_t deadline_us;

    struct channel channel; /* without a socket after a fork */
    msgpack_zone zone;
    uint32_t epoch; /* rises in a forked child, and on reconnecting */
    spx_status broken;
    char why_broken[SPX_MESSAGE_BYTES];

    uint64_t inherited, submitted, answered; /* sequence numbers */
    struct pending pending[SPX_MAX_IN_FLIGHT];
    struct failure failures[KEPT_FAILURES]; /* oldest first */
    size_t failure_count, unreported_count;
    uint64_t forgotten; /* up to this request, one that is not listed may have failed too */

    spx_object **objects; /* by id */
    spx_object *released; /* those that wait for room in flight, so that releasing never blocks */
    uint32_t *free_ids;
    uint32_t id_count, free_id_count, id_capacity;

    struct staging staging;
    spx_client *prev, *next;
};

static inline struct timespec timespec_of(int64_t time_ns)
{
    return (struct timespec){time_ns / NS_PER_S, time_ns % NS_PER_S};
}

static inline spx_status client_unlock(spx_client *client, spx_status status)
{
    pthread_mutex_unlock(&client->lock);
    return status;
}

/* connect.c: these run under the lock. */
spx_status client_connect(spx_client *client);
void client_disconnect(spx_client *client); /* its handles and futures become stale */

/* discover.c: a connected socket, to the daemon that the settings and defaults lead to. */
spx_status discover_daemon(spx_client *client, int *out);

/* fork.c */
void fork_register(spx_client *client);
void fork_unregister(spx_client *client);

/* exchange.c: these run under the lock, which they release while they wait. */
spx_status client_send(spx_client *client, struct request *request, uint64_t options, struct pending pending);
spx_status client_await(spx_client *client, uint64_t sequence, int timeout_ms);
spx_status client_await_room(spx_client *client, bool may_refuse);
spx_status client_flush(spx_client *client); /* waits until all that was sent has left */

/* interrupt.c */
#define INTERRUPT_PERIOD_NS (50 * NS_PER_MS)
struct caller *caller_current(void);
void caller_adopt(struct caller *caller);
spx_status client_check_interrupt(const spx_client *client); /* without the lock */
spx_status staging_lock(spx_client *client);

/* shared.c: under the lock. The descriptor that came with the reply at hand, or -1. */
int region_descriptor(spx_client *client);

/* failures.c: under the lock. */
void failure_record(spx_client *client, uint64_t sequence,
                    spx_status status); /* with this thread's message */
void failures_clear(spx_client *client);
/* How an answered request ended, whether or not that has been reported. */
spx_status client_outcome(spx_client *client, uint64_t sequence);
spx_status future_wait(spx_client *client, spx_future future, int timeout_ms);
/* Waits, then gives the first failure up to `sequence` that is not reported yet. */
spx_status client_settle(spx_client *client, uint64_t sequence);

/* solve.c: under the lock. Takes a solve's reply, or a notice of its progress. */
spx_status note_outcome(spx_client *client, const struct reply *reply, uint32_t x_id);

/* object.c: under the lock. */
spx_status object_create(spx_client *client, spx_object **out);
void object_destroy(spx_object *object);
void send_releases(spx_client *client);

/* submit.c: one request. Inputs and outputs are by slot; an array that is updated is an output. */
struct call {
    struct request request;
    spx_object **out[2];
    spx_object *in[SLOT_COUNT];
    spx_client *client; /* if no operand tells it */
    spx_future *done;
    bool is_part;    /* of a longer call, so it waits for room even in a non-blocking client */
    result_fn *read; /* given `target`, if the call waits for its result */
    void *target;
    bool waits;
    bool may_fall_short; /* a solve whose caller reads the outcome, so that not converging is no failure */
};

void call_init(struct call *call, enum op op, spx_future *done);
void call_begin(struct call *call, enum op op, spx_object **out, spx_object *const *in, spx_future *done);
void call_set_factor(struct call *call, int slot, const spx_scalar *scalar);
spx_status call_submit(struct call *call);

/* Only queues it, for a later wait to send on; or gives SPX_ERR_AGAIN where even that would have to wait. */
spx_status call_try_submit(struct call *call);

/* Declares `call`, with one output and then the inputs in the op table's order. */
#define BEGIN(op, result, ...)                                                                               \
    struct call call;                                                                                        \
    call_begin(&call, OP_##op, result, (spx_object * [MAX_OPERANDS - 1]){__VA_ARGS__}, done)

/* SPX_ERR_AGAIN if a non-blocking client has no room for a call of several requests, or `sequence` is open.
 */
spx_status client_check_room(spx_client *client, uint64_t sequence);

/* blocks.c: the formats that the daemon does not know. Results are freed with spx_sparse_fini. */
spx_status blocks_to_coo(const spx_sparse *blocks, spx_sparse *out);
spx_status blocks_from_csr(const spx_sparse *csr, spx_sparse *out); /* `csr` is i64, base 0 */

#define fail_memory() spx_fail(SPX_ERR_NO_MEMORY, "the client is out of memory")
#define fail_null(name) spx_fail(SPX_ERR_INVALID, "%s is NULL", name)
