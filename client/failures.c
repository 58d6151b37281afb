/* Futures, and the failures that wait to be reported through them. */
#include "client/client.h"

#include <stdio.h>
#include <string.h>

/* A full list forgets its oldest reported failure. With none reported, the first causes matter most. */
static struct failure *make_room(spx_client *client)
{
    struct failure *failures = client->failures;
    size_t oldest = 0;

    if (client->failure_count < KEPT_FAILURES)
        return &failures[client->failure_count++];
    while (oldest < KEPT_FAILURES && !failures[oldest].is_reported)
        oldest++;
    if (oldest == KEPT_FAILURES)
        return NULL;
    memmove(&failures[oldest], &failures[oldest + 1], (KEPT_FAILURES - oldest - 1) * sizeof *failures);
    return &failures[KEPT_FAILURES - 1];
}

void failure_record(spx_client *client, const struct reply *reply)
{
    struct failure *failure = make_room(client);

    if (!failure) {
        client->failures_dropped++;
        return;
    }
    *failure = (struct failure){.sequence = reply->sequence, .status = reply->status};
    snprintf(failure->message, sizeof failure->message, "%.*s", (int)reply->result->via.str.size,
             reply->result->via.str.ptr);
}

static struct failure *own_failure(spx_client *client, uint64_t sequence)
{
    for (size_t i = 0; i < client->failure_count; i++)
        if (client->failures[i].sequence == sequence)
            return &client->failures[i];
    return NULL;
}

static spx_status report(struct failure *failure)
{
    if (!failure)
        return SPX_OK;
    failure->is_reported = true;
    return spx_fail(failure->status, "%s", failure->message);
}

/* Reports the first, and counts the rest in its message. */
static spx_status report_up_to(spx_client *client, uint64_t sequence)
{
    struct failure *first = NULL;
    size_t others = 0;

    for (struct failure *failure = client->failures; failure < client->failures + client->failure_count;
         failure++)
        if (!failure->is_reported && failure->sequence <= sequence) {
            others += first != NULL;
            first = first ? first : failure;
            failure->is_reported = true;
        }
    if (first || client->failures_dropped > 0) {
        others += client->failures_dropped;
        client->failures_dropped = 0;
    }
    if (others == 0)
        return report(first);
    return spx_fail(first ? first->status : SPX_ERR_INTERNAL, "%.440s (%zu later request%s failed too)",
                    first ? first->message : "too many failures to keep", others, others == 1 ? "" : "s");
}

spx_status client_settle(spx_client *client, uint64_t sequence)
{
    const spx_status waited = client_await(client, sequence, -1);

    SPX_TRY(report_up_to(client, sequence));
    return waited;
}

spx_status spx_client_wait(spx_client *client)
{
    if (!client)
        return fail_null("client");
    pthread_mutex_lock(&client->lock);
    return client_unlock(client, client_settle(client, client->submitted));
}

static spx_status check_future(const spx_client *client, spx_future future)
{
    if (future.sequence == 0 || future.sequence > client->submitted)
        return spx_fail(SPX_ERR_INVALID, "the future is not one of this client's");
    return future.sequence > client->inherited
               ? SPX_OK
               : spx_fail(SPX_ERR_STALE, "the future is the parent process's");
}

spx_status future_wait(spx_client *client, spx_future future, int timeout_ms)
{
    SPX_TRY(check_future(client, future));
    SPX_TRY(client_await(client, future.sequence, timeout_ms));
    SPX_TRY(report(own_failure(client, future.sequence)));
    return report_up_to(client, future.sequence);
}

spx_status spx_future_wait(spx_client *client, spx_future future, int timeout_ms)
{
    if (!client)
        return fail_null("client");
    pthread_mutex_lock(&client->lock);
    return client_unlock(client, future_wait(client, future, timeout_ms));
}

static spx_status cancel(spx_client *client, spx_future future)
{
    struct request request;

    SPX_TRY(check_future(client, future));
    if (future.sequence <= client->answered)
        return SPX_OK;
    request_init(&request, OP_CANCEL);
    request.target = (int64_t)future.sequence;
    return client_send(client, &request, OPTION(TARGET), (struct pending){0});
}

spx_status spx_future_cancel(spx_client *client, spx_future future)
{
    if (!client)
        return fail_null("client");
    pthread_mutex_lock(&client->lock);
    return client_unlock(client, cancel(client, future));
}
