/* A client that is not libspx, and sends whatever it is told to. Values are written as JSON, with ' for ". */
#pragma once

#include "protocol/channel.h"
#include "protocol/codec.h"
#include "tests/daemon/rig.h"

struct wire {
    struct channel channel;
    msgpack_zone zone;
    uint64_t sequence;  /* of the latest request */
    struct reply reply; /* the latest */
    size_t reply_bytes;
};

/* Wires last until the test ends. wire_connect says no hello; wire_open does, for device 0 without fusion. */
struct wire *wire_connect(void);
struct wire *wire_open(enum transport transport);
void wire_hang_up(struct wire *wire);
void wires_close(void);

/* These only queue. A request is "'op', [ids], {options}", and gets the next sequence number. */
__attribute__((format(printf, 2, 3))) void wire_request(struct wire *wire, const char *format, ...);
void wire_value(struct wire *wire, const char *json);
void wire_frame(struct wire *wire, const void *bytes, size_t size);
void wire_bytes(struct wire *wire, const void *bytes, size_t size);

/* Sends what there is room for. Gives whether that was all. */
bool wire_send(struct wire *wire);

/* Sends, and waits for the next reply. Gives its status and message, or SPX_ERR_CONNECTION. */
spx_status wire_reply(struct wire *wire);

/* One request, and its reply. */
#define ASK(wire, ...) (wire_request(wire, __VA_ARGS__), wire_reply(wire))

/* Maps the region whose descriptor came with the latest reply. */
void *wire_map_region(struct wire *wire, size_t size);
