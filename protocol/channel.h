/* One end of a connection: a source and a sink of bytes, through the socket or, once a ring is attached,
 * through shared memory. The socket then carries only wake-ups and descriptors. Nothing here blocks. */
#pragma once

#include "protocol/frame.h"

#include <stdalign.h>

enum { RING_BYTES = 1 << 16 };
enum ring_side { RING_CLIENT, RING_DAEMON };
enum { WAKE_ON_DATA = 1, WAKE_ON_SPACE = 2 };

/* The other end can write anything here at any time. */
struct ring {
    struct {
        alignas(128) uint64_t written;  /* bytes that this side has put into its own half */
        alignas(128) uint64_t consumed; /* bytes that it has taken from the other half */
        alignas(128) uint32_t wake; /* when it wants a byte on the socket; whoever sends that clears this */
        uint32_t may_poll;          /* the daemon's word that there are cores to poll on */
    } sides[2];
    alignas(4096) char bytes[2][RING_BYTES];
};

struct channel {
    int socket; /* non-blocking */
    enum ring_side side;
    struct ring *ring;
    uint64_t written, consumed, consumed_told, room_end; /* private copies of the ring's positions */
    struct byte_queue in, out;
    int outgoing_descriptor;       /* the daemon's; sent before any more of `out`, then closed. Or -1. */
    struct byte_queue descriptors; /* the client's; ints, as they arrived */
};

void channel_init(struct channel *channel, int socket, enum ring_side side);
void channel_fini(struct channel *channel);

/* Appends what has arrived to `in`. SPX_ERR_AGAIN, with no message, means nothing had. */
spx_status channel_receive(struct channel *channel);

/* Sends as much of `out` as there is room for. */
spx_status channel_send(struct channel *channel);

static inline bool channel_has_unsent(const struct channel *channel)
{
    return byte_queue_size(&channel->out) > 0 || channel->outgoing_descriptor >= 0;
}

/* With a ring: polls for a microsecond or so, until the other side has written past `position`. It only
 * reads shared memory, so it needs no lock. */
void ring_poll(const struct ring *ring, enum ring_side side, uint64_t position);

/* With a ring: reads the socket's wake-ups and descriptors, and notices a hang-up. */
spx_status channel_drain_socket(struct channel *channel);

/* With a ring: asks for a wake-up when bytes arrive (if `wants_data`), or room for what is unsent. False if
 * that has already happened, so that the caller must not sleep. */
bool channel_request_wake(struct channel *channel, bool wants_data);
void channel_cancel_wake(struct channel *channel);

/* The client's oldest unclaimed descriptor, or -1. */
int channel_take_descriptor(struct channel *channel);
