/* The memory through which a stream feeds its resident kernel, and the host's side of that. See resident.cuh.
 */
#pragma once

#include "kernels/cuda/stream.cuh"

#include <cuda/std/bit>

constexpr int BOARD_SLOTS = 32, NOTICE_WORDS = 96;

/* Says that a slot holds the notice with this fence. One without words closes the board. */
struct Label {
    uint64_t number : 56;
    uint64_t words : 8;
};

/* The numbers of a notice's blocks, which wrap around. */
struct alignas(8) Tickets {
    unsigned first, count;
};

struct alignas(16) NoticeHead {
    Tickets tickets;
    uint64_t fence : 63;
    uint64_t flushes_host : 1; /* as in Signal */
};

/* In pinned memory. */
struct Board {
    struct {
        alignas(128) uint64_t label;
        alignas(128) uint4 words[NOTICE_WORDS];
    } slots[BOARD_SLOTS];
    alignas(128) uint64_t leaving; /* the latest visit that found nothing to do */

    /* Only the host reads these. */
    alignas(128) const void *kernel; /* NULL while the board is closed */
    uint64_t visits;
    unsigned tickets;
};

/* In device memory. */
struct Desk {
    Tickets tickets[BOARD_SLOTS];
    alignas(128) unsigned is_closed, gone;
    uint64_t next; /* the first notice that was not brought */
    alignas(128) unsigned drawn;
    alignas(128) unsigned reported; /* the tickets of the notices whose fences are raised */
    struct alignas(128) {
        unsigned blocks;
    } done[BOARD_SLOTS];
    alignas(128) uint4 notices[BOARD_SLOTS][NOTICE_WORDS];
};

/* One launch of a resident kernel. */
struct Visit {
    Board *board;
    Desk *desk;
    uint64_t *reached;
    uint64_t id, first; /* the first notice, unless the visit before has brought it */
};

/* For a notice and for the label that may close the board after it. */
bool board_has_room(const stream *stream);

/* Completes the head of a notice and posts it, as the stream's next fence. False if no resident `kernel` is
 * sure to see it, so that the caller must launch one on `visit`. */
bool board_post(stream *stream, const void *kernel, NoticeHead *notice, size_t size, Visit *visit);
