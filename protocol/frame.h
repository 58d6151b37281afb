/* Frames: a 32-bit little-endian length, then that many bytes of one msgpack value. */
#pragma once

#include "protocol/spx_types.h"

#include <msgpack.h>

#define FRAME_HEADER_BYTES 4

/* Bytes on their way in or out. All zeros is an empty queue. */
struct byte_queue {
    char *data;
    size_t begin, end, capacity;
    bool failed; /* out of memory: bytes are missing */
};

static inline size_t byte_queue_size(const struct byte_queue *queue)
{
    return queue->end - queue->begin;
}

/* Makes room for `size` more bytes at data + end. */
bool byte_queue_reserve(struct byte_queue *queue, size_t size);
void byte_queue_consume(struct byte_queue *queue, size_t size);
void byte_queue_fini(struct byte_queue *queue);

/* What is packed between frame_begin and frame_end becomes one frame at the end of the queue. */
struct frame_writer {
    msgpack_packer packer;
    size_t start;
};
void frame_begin(struct frame_writer *writer, struct byte_queue *queue);
void frame_end(struct frame_writer *writer);

struct frame_limits {
    uint32_t size_bytes, values;
};

/* Sets *size to that of the queue's first frame, header included. SPX_ERR_AGAIN, with no message, means
 * that it has not all arrived; SPX_ERR_LIMIT that it is too long, so the stream cannot be followed. */
spx_status frame_find(const struct byte_queue *queue, struct frame_limits limits, size_t *size);

/* Unpacks the frame that frame_find found. The value lasts until the queue or `zone` is next used. */
spx_status frame_unpack(const struct byte_queue *queue, struct frame_limits limits, msgpack_zone *zone,
                        msgpack_object *out);
