/* The front end's set-up, its list of connections, and its shutdown. */
#include "daemon/server.h"

#include "daemon/fault.h"
#include "daemon/log.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <utlist.h>

enum { ACCEPTS_PER_TURN = 16, ACCEPT_PAUSE_MS = 100 };

static void on_idle(uv_timer_t *timer)
{
    struct server *server = timer->loop->data;

    server->must_stop |= !store_has_volatile(&server->store);
    uv_stop(timer->loop); /* or the loop might go on to sleep */
}

static void watch_for_idleness(struct server *server)
{
    uv_update_time(&server->loop); /* or the time that a GPU took to start would count as idle */
    if (server->connection_count == 0 && server->settings->exit_when_idle_s > 0)
        uv_timer_start(&server->idle_exit, on_idle, server->settings->exit_when_idle_s * 1000, 0);
    else
        uv_timer_stop(&server->idle_exit);
}

spx_status server_admit(const struct server *server, const struct user *user)
{
    const uint64_t most = server->settings->connection_limit;

    if (server->connection_count < most && user->connections < user->quotas.connections)
        return user_check_descriptors(user, SPX_ERR_LIMIT);
    return spx_fail(SPX_ERR_LIMIT, "the daemon takes %" PRIu64 " connections, and %" PRIu64 " from one user",
                    most, user->quotas.connections);
}

void server_add(struct server *server, struct connection *connection)
{
    DL_APPEND(server->connections, connection);
    server->connection_count++;
    connection->user->connections++;
    user_count_descriptors(connection->user, CONNECTION_DESCRIPTORS);
    server_activate(server, connection);
    watch_for_idleness(server);
}

void server_remove(struct server *server, struct connection *connection)
{
    DL_DELETE(server->connections, connection);
    server->connection_count--;
    connection->user->connections--;
    user_count_descriptors(connection->user, -CONNECTION_DESCRIPTORS);
    if (connection->device >= 0)
        server->device_connections[connection->device]--;
    watch_for_idleness(server);
}

void server_lose_device(struct server *server, int device, const char *cause)
{
    if (!server->has_lost_device)
        log_error("device %d is lost: %s", device, cause);
    server->has_lost_device = true;
    uv_stop(&server->loop);
}

/* Most failures are the client's own business, but some are the administrator's. */
static void note_failure(struct server *server, const struct job *job)
{
    const struct connection *connection = job->connection;
    const bool is_ours =
        job->status == SPX_ERR_IO || job->status == SPX_ERR_FORMAT || job->status == SPX_ERR_INTERNAL;

    server->failures[job->status]++;
    log_at(is_ours ? LEVEL_WARNING : LEVEL_DEBUG, "client %" PRIu64 " of user %u: %s, in %s: %s",
           connection->serial, connection->peer.uid, spx_status_name(job->status),
           spx_dtype_name(job->vtable->dtype(job)), job_message(job));
    if (job->status == SPX_ERR_DEVICE_LOST)
        server_lose_device(server, connection->device, job_message(job));
}

void server_count(struct server *server, const struct job *job)
{
    if (job->status != SPX_OK)
        note_failure(server, job);
    if (job->request.op < OP_COUNT) {
        server->op_counts[job->request.op].requests++;
        server->op_counts[job->request.op].failures += job->status != SPX_OK;
    }
}

void server_stop_for(struct server *server, struct connection *stopper)
{
    server->must_stop = true;
    if (!stopper->awaits_exit)
        fcntl(stopper->channel.socket, F_DUPFD_CLOEXEC, 0); /* only our exit closes this one */
    stopper->awaits_exit = true;
}

static void on_listening(uv_poll_t *watcher, int status, int events);

static void on_accept_again(uv_timer_t *timer)
{
    struct server *server = timer->loop->data;

    uv_poll_start(&server->listening, UV_READABLE, on_listening);
}

/* Out of descriptors, the socket would stay readable and the loop would spin, so it is left for a while. */
static void on_listening(uv_poll_t *watcher, int status, int events)
{
    struct server *server = watcher->loop->data;
    int socket = 0;

    (void)status;
    (void)events;
    for (int i = 0; i < ACCEPTS_PER_TURN && socket >= 0 && !server->has_lost_device; i++)
        if ((socket = accept4(server->listener.socket, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC)) >= 0)
            connection_create(server, socket);
    if (socket < 0 && errno != EAGAIN && errno != EINTR && errno != ECONNABORTED) {
        log_warning("cannot take connections for now: %s", strerror(errno));
        uv_poll_stop(watcher);
        uv_timer_start(&server->accept_again, on_accept_again, ACCEPT_PAUSE_MS, 0);
    }
}

static void on_signal(uv_signal_t *handle, int number)
{
    (void)number;
    ((struct server *)handle->loop->data)->must_stop = true;
}

static void sound_alarm(void *argument)
{
    uv_async_send(argument);
}

static spx_status check_uv(int result)
{
    return result == 0 ? SPX_OK
                       : spx_fail(SPX_ERR_IO, "cannot set up the event loop: %s", uv_strerror(result));
}

static spx_status init_loop(struct server *server)
{
    static const int numbers[] = {SIGTERM, SIGINT};

    SPX_TRY(check_uv(uv_loop_init(&server->loop)));
    server->loop.data = server;
    server->doorbell = (struct doorbell){.wake = sound_alarm, .wake_argument = &server->alarm};
    SPX_TRY(check_uv(uv_async_init(&server->loop, &server->alarm, NULL)));
    SPX_TRY(check_uv(uv_timer_init(&server->loop, &server->accept_again)));
    SPX_TRY(check_uv(uv_timer_init(&server->loop, &server->idle_exit)));
    SPX_TRY(check_uv(uv_timer_init(&server->loop, &server->progress)));
    SPX_TRY(check_uv(uv_timer_init(&server->loop, &server->stop_timeout)));
    for (size_t i = 0; i < SPX_COUNT_OF(numbers); i++) {
        SPX_TRY(check_uv(uv_signal_init(&server->loop, &server->signals[i])));
        SPX_TRY(check_uv(uv_signal_start(&server->signals[i], on_signal, numbers[i])));
    }
    return msgpack_zone_init(&server->zone, MSGPACK_ZONE_CHUNK_SIZE) ? SPX_OK : fail_host_memory();
}

static spx_status start_actors(struct server *server)
{
    const struct settings *settings = server->settings;
    int present;

    SPX_TRY(backend_load(settings->backend, &server->backend));
    if (settings->allow_faults)
        server->backend = fault_wrap(server->backend);
    SPX_TRY(server->backend->count_devices(&present));

    const int count =
        settings->devices.count ? settings->devices.count : SPX_MIN_OF(present, SPX_MAX_DEVICES);
    server->spare_cores = usable_cores() - count - 2;
    for (int d = 0; d < count; d++) {
        const struct actor_settings actor = {server->backend,
                                             d,
                                             settings->devices.count ? settings->devices.ordinals[d] : d,
                                             settings->memory,
                                             (int64_t)settings->stall_timeout_s * NS_PER_S / 2,
                                             server->spare_cores > 0,
                                             &server->doorbell};

        if (actor.ordinal >= present)
            return spx_fail(SPX_ERR_NOT_FOUND, "there is no %s device %d", server->backend->name,
                            actor.ordinal);
        SPX_TRY(actor_create(&actor, &server->actors[d]));
        server->device_count++;
    }
    return SPX_OK;
}

spx_status server_init(struct server *server, const struct settings *settings)
{
    *server = (struct server){
        .settings = settings, .listener = {-1, -1}, .store.folder = -1, .start_ns = clock_ns()};
    users_init(&server->users, settings);
    SPX_TRY(init_loop(server));
    SPX_TRY(listener_claim(&server->listener, settings));
    SPX_TRY(store_open(&server->store, settings->state_dir, &server->users));
    SPX_TRY(start_actors(server));
    SPX_TRY(listener_listen(&server->listener, settings));
    SPX_TRY(check_uv(uv_poll_init(&server->loop, &server->listening, server->listener.socket)));
    SPX_TRY(check_uv(uv_poll_start(&server->listening, UV_READABLE, on_listening)));
    watch_for_idleness(server);
    vigil_start(server);
    return SPX_OK;
}

static void close_handle(uv_handle_t *handle, void *argument)
{
    (void)argument;
    if (!uv_is_closing(handle))
        uv_close(handle, NULL);
}

/* Snapshots hold memory of every device, and regions are charged to users, hence this order. */
void server_fini(struct server *server)
{
    for (int d = 0; d < server->device_count; d++)
        actor_stop(server->actors[d]);
    store_close(&server->store);
    for (int d = 0; d < server->device_count; d++)
        actor_destroy(server->actors[d]);
    users_fini(&server->users);
    job_pool_fini(&server->jobs);
    if (server->zone.chunk_size)
        msgpack_zone_destroy(&server->zone);
    if (server->loop.data) {
        uv_walk(&server->loop, close_handle, NULL);
        uv_run(&server->loop, UV_RUN_DEFAULT);
        uv_loop_close(&server->loop);
    }
    listener_fini(&server->listener);
}
