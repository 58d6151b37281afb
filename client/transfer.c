/* Dense arrays to and from ordinary memory. They pass through the staging region in chunks, so that copying
 * one overlaps the transfer of others. One thread cannot copy as fast as PCIe, so large ones take several. */
#include "client/transfer.h"

#include "protocol/polling.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>

enum {
    LEAST_SLOT_BYTES = 1 << 14,
    MOST_SLOT_BYTES = 1 << 21,
    LEAST_SLOTS = 4,
    MOST_THREADS = MOST_SLOTS / 2
};
enum { LEAST_CHUNK_BYTES = 1 << 18, MOST_LONE_BYTES = 1 << 22 /* for one thread */ };
enum { INLINE_TRANSFERS = 2, MOST_INLINE_BYTES = 1 << 17 };

struct transfer {
    spx_client *client;
    const struct host_array *arrays; /* whose chunks are numbered through */
    size_t count, size, chunk_bytes, chunks, threads;
    bool is_upload;
    struct caller *caller;
};

/* Each thread takes every `threads`th chunk, and so has slots of its own. */
struct worker {
    const struct transfer *transfer;
    size_t index;
    pthread_t thread;
    bool has_thread;
    spx_status status;
    char message[SPX_MESSAGE_BYTES];
};

static size_t power_of_two_within(size_t value, size_t least, size_t most)
{
    while (least < value && least < most)
        least *= 2;
    return least;
}

/* What one thread moves is cut into a few chunks, so that it too has something to overlap; unless each would
 * have to wake the daemon's threads. */
static size_t chunk_bytes_for(const struct staging *staging, size_t size)
{
    const size_t bytes = size > MOST_LONE_BYTES || staging->cores <= 2
                             ? MOST_SLOT_BYTES
                             : power_of_two_within(size / 8, LEAST_CHUNK_BYTES, MOST_SLOT_BYTES);

    return SPX_MIN_OF(bytes, staging->slot_bytes);
}

/* Grows the region to suit a transfer. Under a tight quota it makes do with less. */
static spx_status stage(spx_client *client, size_t size)
{
    struct staging *staging = &client->staging;
    size_t slot_bytes = power_of_two_within(size, LEAST_SLOT_BYTES, MOST_SLOT_BYTES);
    const size_t slots = power_of_two_within(size / slot_bytes, LEAST_SLOTS, MOST_SLOTS),
                 wanted = slots * slot_bytes;
    spx_object *region = NULL, *old = staging->region;
    const size_t held_bytes = staging->slots * staging->slot_bytes;
    spx_status status;
    void *memory;

    if (staging->region && wanted <= staging->wanted_bytes)
        return SPX_OK;
    do {
        const spx_meta meta = meta_vector(SPX_F32, (int64_t)(slots * slot_bytes / sizeof(float)));

        status = spx_dense_create_shared(client, &region, &meta, &memory);
    } while (status == SPX_ERR_QUOTA && (slot_bytes /= 2) >= LEAST_SLOT_BYTES &&
             slots * slot_bytes > held_bytes);
    staging->wanted_bytes = wanted;
    if (status != SPX_OK)
        return old && status == SPX_ERR_QUOTA ? SPX_OK : status;

    pthread_mutex_lock(&client->lock);
    staging->region = region;
    pthread_mutex_unlock(&client->lock);
    staging->slot_bytes = slot_bytes;
    staging->slots = slots;
    staging->cores = (size_t)usable_cores();
    spx_object_release(old);
    return SPX_OK;
}

static spx_status await_slot(spx_client *client, size_t slot)
{
    pthread_mutex_lock(&client->lock);
    return client_unlock(client, client_await(client, client->staging.busy_until[slot], -1));
}

/* It asks about this very read, since another thread's wait may already have been told of its failure. */
static spx_status await_read(spx_client *client, size_t slot)
{
    const uint64_t sequence = client->staging.busy_until[slot];

    pthread_mutex_lock(&client->lock);
    const spx_status status = client_await(client, sequence, -1);
    return client_unlock(client, status == SPX_OK ? client_outcome(client, sequence) : status);
}

/* Submits an upload, write or read of one slot. */
static spx_status submit_slot(struct call *call, spx_client *client, size_t slot, size_t size)
{
    struct staging *staging = &client->staging;

    call->client = client;
    call->is_part = true;
    call->in[call->request.op == OP_READ ? 0 : 1] = staging->region;
    call->request.region_offset = (int64_t)(slot * staging->slot_bytes);
    call->request.size = (int64_t)size;
    SPX_TRY(call_submit(call));
    staging->busy_until[slot] = call->request.sequence;
    return SPX_OK;
}

struct chunk {
    spx_object *array;
    size_t slot, offset, size;
    char *staged, *data;
};

/* An empty array has one too, whose request tells of its failure. */
static size_t chunks_in(const struct transfer *transfer, const struct host_array *host)
{
    return SPX_MAX_OF((host->size + transfer->chunk_bytes - 1) / transfer->chunk_bytes, 1);
}

static struct chunk chunk_of(const struct transfer *transfer, size_t index)
{
    const struct staging *staging = &transfer->client->staging;
    const struct host_array *host = transfer->arrays;
    const size_t slot = index % staging->slots;

    for (; index >= chunks_in(transfer, host); host++)
        index -= chunks_in(transfer, host);

    const size_t offset = index * transfer->chunk_bytes;
    return (struct chunk){host->array,
                          slot,
                          offset,
                          SPX_MIN_OF(host->size - offset, transfer->chunk_bytes),
                          (char *)staging->region->shared + slot * staging->slot_bytes,
                          host->data};
}

static spx_status submit_chunk(const struct transfer *transfer, struct chunk chunk)
{
    struct call call;

    call_init(&call, transfer->is_upload ? OP_WRITE : OP_READ, NULL);
    call.in[transfer->is_upload ? 0 : 1] = chunk.array;
    call.request.offset = (int64_t)chunk.offset;
    return submit_slot(&call, transfer->client, chunk.slot, chunk.size);
}

static spx_status upload_chunks(const struct transfer *transfer, size_t first)
{
    for (size_t index = first; index < transfer->chunks; index += transfer->threads) {
        const struct chunk chunk = chunk_of(transfer, index);

        SPX_TRY(await_slot(transfer->client, chunk.slot));
        memcpy(chunk.staged, chunk.data + chunk.offset, chunk.size);
        SPX_TRY(submit_chunk(transfer, chunk));
    }
    return SPX_OK;
}

/* Keeps a read in flight for each of its slots. */
static spx_status download_chunks(const struct transfer *transfer, size_t first)
{
    const size_t slots = transfer->client->staging.slots;

    for (size_t index = first; index < SPX_MIN_OF(slots, transfer->chunks); index += transfer->threads)
        SPX_TRY(submit_chunk(transfer, chunk_of(transfer, index)));
    for (size_t index = first; index < transfer->chunks; index += transfer->threads) {
        const struct chunk chunk = chunk_of(transfer, index);

        SPX_TRY(await_read(transfer->client, chunk.slot));
        if (chunk.size > 0)
            memcpy(chunk.data + chunk.offset, chunk.staged, chunk.size);
        if (index + slots < transfer->chunks)
            SPX_TRY(submit_chunk(transfer, chunk_of(transfer, index + slots)));
    }
    return SPX_OK;
}

static void *work(void *argument)
{
    struct worker *worker = argument;

    worker->status =
        (worker->transfer->is_upload ? upload_chunks : download_chunks)(worker->transfer, worker->index);
    if (worker->status != SPX_OK)
        snprintf(worker->message, sizeof worker->message, "%s", spx_error_message());
    return NULL;
}

static void *work_for_caller(void *argument)
{
    caller_adopt(((struct worker *)argument)->transfer->caller);
    return work(argument);
}

/* The program's signals are not for these threads. The share of one that will not start falls to the caller.
 */
static void start_workers(struct worker *workers, size_t count)
{
    sigset_t all, before;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    for (size_t w = 0; w < count; w++)
        workers[w].has_thread = pthread_create(&workers[w].thread, NULL, work_for_caller, &workers[w]) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static spx_status move_chunks(struct transfer *transfer)
{
    const struct staging *staging = &transfer->client->staging;
    struct worker workers[MOST_THREADS];
    spx_status status = SPX_OK;

    transfer->chunk_bytes = chunk_bytes_for(staging, transfer->size);
    for (size_t i = 0; i < transfer->count; i++)
        transfer->chunks += chunks_in(transfer, &transfer->arrays[i]);
    transfer->threads = 1;
    transfer->caller = caller_current();
    if (transfer->size > MOST_SLOT_BYTES && transfer->chunk_bytes == MOST_SLOT_BYTES)
        transfer->threads =
            power_of_two_within(SPX_MIN_OF(transfer->chunks, staging->cores / 2), 1, staging->slots / 2);
    for (size_t w = 0; w < transfer->threads; w++) {
        workers[w].transfer = transfer;
        workers[w].index = w;
        workers[w].has_thread = false;
    }
    if (transfer->threads > 1)
        start_workers(workers + 1, transfer->threads - 1);
    for (struct worker *worker = workers; worker < workers + transfer->threads; worker++) {
        if (worker->has_thread)
            pthread_join(worker->thread, NULL);
        else
            work(worker);
        if (status == SPX_OK && worker->status != SPX_OK)
            status = spx_fail(worker->status, "%s", worker->message);
        transfer->caller->gives_up = status == SPX_ERR_CANCELLED;
    }
    transfer->caller->gives_up = false;
    return status;
}

/* Making and pinning a region costs more than a small transfer, so a new client's first ones go in the
 * frames. Making it also waits, which a non-blocking client had better do before its work has begun. */
static bool goes_inline(spx_client *client, size_t size)
{
    struct staging *staging = &client->staging;

    return !staging->region && !client->config.nonblocking && size <= MOST_INLINE_BYTES &&
           staging->inline_transfers++ < INLINE_TRANSFERS;
}

static spx_status upload_inline(spx_client *client, spx_object **out, const spx_meta *meta, const void *data,
                                spx_future *done)
{
    struct call call;

    call_init(&call, OP_UPLOAD, done);
    call.client = client;
    call.out[0] = out;
    call.request.meta = *meta;
    call.request.data = (struct bytes){data, meta_bytes(meta)};
    return call_submit(&call);
}

/* What fits one chunk is a single request. Otherwise that request only makes the array. */
static spx_status upload(spx_client *client, spx_object **out, const spx_meta *meta, const void *data,
                         bool is_part)
{
    struct staging *staging = &client->staging;
    const size_t size = meta_bytes(meta);
    struct call call;

    SPX_TRY(stage(client, size));

    const size_t slot = staging->next_slot % staging->slots,
                 first = size <= chunk_bytes_for(staging, size) ? size : 0;
    if (!is_part) /* a sparse upload goes on to use two more slots */
        SPX_TRY(client_check_room(client, staging->busy_until[(slot + 2) % staging->slots]));
    staging->next_slot++;
    SPX_TRY(await_slot(client, slot));
    if (data) /* an empty array may have none */
        memcpy((char *)staging->region->shared + slot * staging->slot_bytes, data, first);
    call_init(&call, OP_UPLOAD, NULL);
    call.out[0] = out;
    call.request.meta = *meta;
    SPX_TRY(submit_slot(&call, client, slot, first));

    const struct host_array host = {*out, (void *)data, size};
    return first == size ? SPX_OK
                         : move_chunks(&(struct transfer){client, &host, 1, size, .is_upload = true});
}

static uint64_t latest_sequence(const struct staging *staging)
{
    uint64_t latest = 0;

    for (size_t slot = 0; slot < MOST_SLOTS; slot++)
        latest = SPX_MAX_OF(latest, staging->busy_until[slot]);
    return latest;
}

spx_status transfer_up(spx_client *client, spx_object **out, const spx_meta *meta, const void *data,
                       bool is_part, spx_future *done)
{
    SPX_TRY(meta_check(meta));
    if (!data && meta_bytes(meta) > 0)
        return fail_null("an array to upload");

    spx_object *array = *out;
    SPX_TRY(staging_lock(client));
    const bool is_inline = goes_inline(client, meta_bytes(meta));
    const spx_status status = is_inline ? upload_inline(client, &array, meta, data, done)
                                        : upload(client, &array, meta, data, is_part);
    if (status == SPX_OK && done && !is_inline)
        done->sequence = latest_sequence(&client->staging);
    pthread_mutex_unlock(&client->staging.lock);

    if (status == SPX_OK)
        *out = array;
    else if (!*out)
        spx_object_release(array);
    return status;
}

spx_status spx_dense_upload(spx_client *client, spx_object **out, const spx_dense *host, spx_future *done)
{
    if (!client || !out || !host)
        return fail_null(!client ? "client" : !out ? "out" : "host");

    spx_meta meta = {SPX_DENSE, host->dtype, host->order, host->ndim};
    memcpy(meta.shape, host->shape, sizeof meta.shape);
    return transfer_up(client, out, &meta, host->data, false, done);
}

/* A download waits, so it reports the first failure up to its last read, which may be an earlier request's.
 */
static spx_status end_download(spx_client *client, spx_status moved, uint64_t last_read)
{
    if (moved == SPX_ERR_CANCELLED)
        SPX_TRY(client_check_interrupt(client));
    pthread_mutex_lock(&client->lock);
    SPX_TRY(client_unlock(client, client_settle(client, last_read)));
    return moved;
}

static spx_status take_bytes(spx_client *client, const msgpack_object *result, void *target)
{
    const struct host_array *host = target;

    (void)client;
    if (result->type != MSGPACK_OBJECT_BIN || result->via.bin.size != host->size)
        return spx_fail(SPX_ERR_PROTOCOL, "read: the reply does not hold the %zu bytes", host->size);
    if (host->size > 0)
        memcpy(host->data, result->via.bin.ptr, host->size);
    return SPX_OK;
}

static spx_status download_inline(const struct transfer *transfer)
{
    for (size_t i = 0; i < transfer->count; i++) {
        struct host_array host = transfer->arrays[i];
        struct call call;

        call_init(&call, OP_READ, NULL);
        call.in[1] = host.array;
        call.request.size = (int64_t)host.size;
        call.waits = true;
        call.read = take_bytes;
        call.target = &host;

        const spx_status moved = call_submit(&call);
        SPX_TRY(end_download(transfer->client, moved, call.request.sequence));
    }
    return SPX_OK;
}

static spx_status download(struct transfer *transfer)
{
    SPX_TRY(stage(transfer->client, transfer->size));

    const spx_status moved = move_chunks(transfer);
    return end_download(transfer->client, moved, latest_sequence(&transfer->client->staging));
}

static spx_status check_download(const struct host_array *host)
{
    const spx_object *x = host->array;

    if (!x || (!host->data && host->size > 0))
        return fail_null(x ? "data" : "x");
    if (x->meta.kind != SPX_DENSE)
        return spx_fail(SPX_ERR_TYPE,
                        "download: x is sparse; use spx_sparse_download, or spx_to_dense first");
    if (host->size != meta_bytes(&x->meta))
        return spx_fail(SPX_ERR_SHAPE, "download: x is a %s, of %zu bytes and not %zu",
                        meta_text(&x->meta).text, meta_bytes(&x->meta), host->size);
    return SPX_OK;
}

spx_status transfer_down(const struct host_array *arrays, size_t count)
{
    struct transfer transfer = {.arrays = arrays, .count = count};

    for (size_t i = 0; i < count; i++) {
        SPX_TRY(check_download(&arrays[i]));
        transfer.size += arrays[i].size;
    }
    transfer.client = arrays->array->client;
    SPX_TRY(staging_lock(transfer.client));

    const spx_status status =
        goes_inline(transfer.client, transfer.size) ? download_inline(&transfer) : download(&transfer);
    pthread_mutex_unlock(&transfer.client->staging.lock);
    return status;
}

spx_status spx_dense_download(spx_object *x, void *data, size_t size_bytes)
{
    return transfer_down(&(struct host_array){x, data, size_bytes}, 1);
}
