/* Sending requests, receiving replies, and waiting. Replies come in the order of the requests. */
#include "client/client.h"
#include "protocol/polling.h"

#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#define POLL_NS (300 * NS_PER_US)
#define FOR_EVER INT64_MAX

enum { SPARE_REQUESTS = 16 }; /* that a non-blocking client keeps for calls that it has begun */

static void break_connection(spx_client *client, spx_status status)
{
    if (client->broken != SPX_OK)
        return;
    client->broken = status;
    snprintf(client->why_broken, sizeof client->why_broken, "%s", spx_error_message());
    pthread_cond_broadcast(&client->progress);
}

static spx_status check_unbroken(const spx_client *client)
{
    return client->broken == SPX_OK
               ? SPX_OK
               : spx_fail(client->broken, "the daemon at %s: %s", client->socket, client->why_broken);
}

/* {"nnz": [one for each sparse output]} */
static void note_nnz(spx_client *client, const struct reply *reply, const uint32_t *ids)
{
    if (reply->result->type != MSGPACK_OBJECT_MAP || reply->result->via.map.size == 0)
        return;

    const msgpack_object *counts = &reply->result->via.map.ptr->val;
    for (uint32_t i = 0; counts->type == MSGPACK_OBJECT_ARRAY && i < SPX_MIN_OF(counts->via.array.size, 2);
         i++)
        if (ids[i] && client->objects[ids[i]] && client->objects[ids[i]]->producer == reply->sequence)
            client->objects[ids[i]]->nnz = counts->via.array.ptr[i].via.i64;
}

static spx_status reply_status(const struct reply *reply)
{
    const msgpack_object_str *text = &reply->result->via.str;

    return reply->status == SPX_OK ? SPX_OK : spx_fail(reply->status, "%.*s", (int)text->size, text->ptr);
}

static void meet(spx_client *client, const struct reply *reply, struct expectation *expectation)
{
    expectation->status = reply_status(reply);
    if (expectation->status == SPX_OK && expectation->read)
        expectation->status = expectation->read(client, reply->result, expectation->target);
    if (expectation->status != SPX_OK)
        snprintf(expectation->message, sizeof expectation->message, "%s", spx_error_message());
}

/* The daemon is about to hang up. Doing so first shows at once, on the descriptor, that the connection is
 * over. */
static spx_status hang_up_after_loss(spx_client *client)
{
    shutdown(client->channel.socket, SHUT_RDWR);
    return spx_fail(SPX_ERR_DEVICE_LOST, "its device is lost; reconnect, and open what was published again");
}

static spx_status take_reply(spx_client *client)
{
    msgpack_object frame;
    struct reply reply;

    SPX_TRY(frame_unpack(&client->channel.in, REPLY_LIMITS, &client->zone, &frame));
    SPX_TRY(reply_unpack(&frame, &reply));
    if (reply.status == SPX_ERR_DEVICE_LOST)
        return hang_up_after_loss(client);
    if (reply.sequence != client->answered + 1 || client->answered == client->submitted) {
        SPX_TRY(reply.status == SPX_ERR_AGAIN ? SPX_OK : reply_status(&reply));
        return spx_fail(SPX_ERR_PROTOCOL, "a reply is out of order");
    }

    const struct pending *pending = &client->pending[reply.sequence % SPX_MAX_IN_FLIGHT];
    if (reply.status == SPX_ERR_AGAIN)
        return pending->solution_id ? note_outcome(client, &reply, pending->solution_id) : SPX_OK;
    client->answered++;
    if (pending->is_abandoned && pending->brings_descriptor && reply.status == SPX_OK)
        close(region_descriptor(client));
    if (pending->is_abandoned)
        return SPX_OK;
    if (pending->expectation)
        meet(client, &reply, pending->expectation);
    else if (reply.status != SPX_OK)
        failure_record(client, reply.sequence, reply_status(&reply));
    else if (pending->solution_id)
        return note_outcome(client, &reply, pending->solution_id);
    else if (pending->sparse_ids[0])
        note_nnz(client, &reply, pending->sparse_ids);
    return SPX_OK;
}

static spx_status take_replies(spx_client *client)
{
    struct channel *channel = &client->channel;
    size_t size;

    for (;;) {
        const spx_status status = frame_find(&channel->in, REPLY_LIMITS, &size);

        SPX_TRY(status == SPX_ERR_AGAIN ? channel_receive(channel) : status);
        if (status == SPX_OK) {
            SPX_TRY(take_reply(client));
            byte_queue_consume(&channel->in, size);
        }
    }
}

/* Moves what can be moved without waiting. Replies that came before a hang-up still count. */
static void pump(spx_client *client, bool drains_socket)
{
    struct channel *channel = &client->channel;

    if (client->broken != SPX_OK || client->has_sleeper)
        return;

    const spx_status drained = drains_socket && channel->ring ? channel_drain_socket(channel) : SPX_OK;
    const spx_status received = take_replies(client);
    const spx_status status = received != SPX_ERR_AGAIN ? received
                              : drained != SPX_OK       ? drained
                                                        : channel_send(channel);
    if (status != SPX_OK)
        break_connection(client, status);
    send_releases(client);
}

static bool may_poll(const spx_client *client)
{
    const struct ring *ring = client->channel.ring;

    return ring && !client->config.no_polling &&
           __atomic_load_n(&ring->sides[RING_DAEMON].may_poll, __ATOMIC_RELAXED);
}

/* One thread sleeps on the socket, and the others sleep on that thread. */
static void sleep_until(spx_client *client, int64_t until_ns)
{
    struct channel *channel = &client->channel;
    const struct timespec until = timespec_of(until_ns),
                          left = timespec_of(SPX_MAX_OF(until_ns - clock_ns(), 0));
    struct pollfd watch = {channel->socket,
                           POLLIN | (!channel->ring && channel_has_unsent(channel) ? POLLOUT : 0)};

    if (client->has_sleeper) {
        pthread_cond_timedwait(&client->progress, &client->lock, &until);
        return;
    }
    if (channel->ring && !channel_request_wake(channel, true)) {
        channel_cancel_wake(channel);
        return;
    }
    client->has_sleeper = true;
    pthread_mutex_unlock(&client->lock);
    ppoll(&watch, 1, until_ns == FOR_EVER ? NULL : &left, NULL);
    pthread_mutex_lock(&client->lock);
    client->has_sleeper = false;
    pump(client, true);
    pthread_cond_broadcast(&client->progress);
}

static void poll_once(spx_client *client, int64_t waited_ns)
{
    const struct ring *ring = client->channel.ring;
    const uint64_t position = client->channel.consumed;

    pthread_mutex_unlock(&client->lock);
    poll_pause(waited_ns);
    if (ring)
        ring_poll(ring, RING_CLIENT, position);
    pthread_mutex_lock(&client->lock);
}

/* Before giving up: notices a dead daemon, and makes the descriptor readable at the next reply. */
static bool prepare_to_give_up(spx_client *client, uint64_t sequence)
{
    pump(client, true);
    return client->answered < sequence && client->broken == SPX_OK &&
           (!client->channel.ring || client->has_sleeper || channel_request_wake(&client->channel, true));
}

static spx_status check_interrupt(spx_client *client)
{
    pthread_mutex_unlock(&client->lock);

    const spx_status status = client_check_interrupt(client);
    pthread_mutex_lock(&client->lock);
    return status;
}

spx_status client_await(spx_client *client, uint64_t sequence, int timeout_ms)
{
    if (client->answered >= sequence)
        return SPX_OK;

    const int64_t start_ns = clock_ns(),
                  until_ns = timeout_ms < 0 ? FOR_EVER : start_ns + timeout_ms * NS_PER_MS;
    int64_t check_ns = client->config.is_interrupted ? start_ns + INTERRUPT_PERIOD_NS : FOR_EVER;

    int64_t heard_ns = start_ns; /* while replies flow, sleeping would cost the daemon a wake-up for each */
    uint64_t heard = client->answered;

    for (pump(client, false); client->answered < sequence; pump(client, false)) {
        const int64_t now_ns = clock_ns();

        heard_ns = client->answered > heard ? now_ns : heard_ns;
        heard = client->answered;
        SPX_TRY(check_unbroken(client));
        if (now_ns >= until_ns && prepare_to_give_up(client, sequence))
            return spx_fail(SPX_ERR_AGAIN, "the daemon has not answered yet");
        if (now_ns >= check_ns) {
            SPX_TRY(check_interrupt(client));
            check_ns = clock_ns() + INTERRUPT_PERIOD_NS;
        } else if (now_ns >= until_ns || (now_ns - heard_ns < POLL_NS && may_poll(client) && poll_pays())) {
            poll_once(client, now_ns - start_ns);
        } else {
            sleep_until(client, SPX_MIN_OF(until_ns, check_ns));
        }
    }
    return SPX_OK;
}

spx_status client_await_room(spx_client *client, bool may_refuse)
{
    const bool refuses = may_refuse && client->config.nonblocking;
    const uint64_t most = SPX_MAX_IN_FLIGHT - (refuses ? SPARE_REQUESTS : 0);

    SPX_TRY(check_unbroken(client));
    SPX_TRY(client_connect(client));
    while (client->submitted - client->answered >= most)
        SPX_TRY(client_await(client, client->submitted - most + 1, refuses ? 0 : -1));
    return SPX_OK;
}

spx_status client_send(spx_client *client, struct request *request, uint64_t options, struct pending pending)
{
    if (request->op != OP_CANCEL) {
        request->sequence = ++client->submitted;
        pending.caller = caller_current();
        client->pending[request->sequence % SPX_MAX_IN_FLIGHT] = pending;
    }
    request_pack(&client->channel.out, request, options);

    const spx_status status = channel_send(&client->channel);
    if (status == SPX_ERR_CONNECTION)
        pump(client, true); /* the daemon may have said why it hung up */
    else if (status != SPX_OK)
        break_connection(client, status);
    return check_unbroken(client);
}

spx_status client_flush(spx_client *client)
{
    while (channel_has_unsent(&client->channel) && !client->config.nonblocking &&
           client->answered < client->submitted)
        SPX_TRY(client_await(client, client->answered + 1, -1));
    return SPX_OK;
}
