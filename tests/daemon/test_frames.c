/* Bad frames and bad requests get a clear error, and everyone carries on. */
#include "tests/daemon/samples.h"
#include "tests/daemon/wire.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>

#define BYTES(text) text, sizeof(text) - 1

static void expect_everyone_carries_on(struct wire *wire)
{
    OK(ASK(wire, "'status', [], {}"));
    ck_assert_uint_eq(wire->reply.sequence, wire->sequence);
    expect_service(rig_client(RING));
}

START_TEST(frames_that_are_no_requests_are_refused)
{
    static const struct {
        const char *bytes;
        size_t size;
        const char *text;
    } frames[] = {
        {BYTES(""), "ends in the middle"},
        {BYTES("\x94\x01"), "ends in the middle"},
        {BYTES("\xc1"), "one msgpack value"},
        {BYTES("\x01\x02"), "one msgpack value"},
        {BYTES("\xdb\xff\xff\xff\xff"), "one msgpack value"},
        {BYTES("\xdd\xff\xff\xff\xff"), "at most 128 values"},
        {BYTES("\xdf\x7f\xff\xff\xff"), "at most 128 values"},
        {BYTES("\x91\x91\x91\x91\x91\x91\x91\x91\x01"), "6 deep"},
        {BYTES("\x90"), "must be [sequence"},
        {BYTES("\xa3\x61\x62\x63"), "must be [sequence"},
    };
    struct wire *wire = wire_open(_i);

    for (size_t i = 0; i < SPX_COUNT_OF(frames); i++) {
        wire_frame(wire, frames[i].bytes, frames[i].size);
        FAILS(wire_reply(wire), SPX_ERR_PROTOCOL, frames[i].text);
        ck_assert_uint_eq(wire->reply.sequence, 0);
    }
    expect_everyone_carries_on(wire);
}
END_TEST

/* Id 1 is a vector of 4, 2 an empty 4 x 4 matrix, 3 a region of 4, 4 no indices, and 5 no values. */
static struct wire *open_with_operands(enum transport transport)
{
    struct wire *wire = wire_open(transport);

    OK(ASK(wire, "'upload', [1], {'shape': [4]}"));
    OK(ASK(wire, "'upload', [4], {'shape': [0], 'dtype': 'i32'}"));
    OK(ASK(wire, "'upload', [5], {'shape': [0]}"));
    OK(ASK(wire, "'assemble', [2, 4, 4, 5], {'format': 'coo', 'shape': [4, 4]}"));
    OK(ASK(wire, "'share', [3], {'shape': [4]}"));
    return wire;
}

static const struct {
    const char *request;
    spx_status status;
    const char *text;
} bad_requests[] = {
    {"'status', []", SPX_ERR_PROTOCOL, "must be [sequence"},
    {"7, [], {}", SPX_ERR_PROTOCOL, "op must be a string"},
    {"'invert', [], {}", SPX_ERR_UNSUPPORTED, "no op \"invert\""},
    {"'\\u001b[2J', [], {}", SPX_ERR_UNSUPPORTED, "no op \"?[2J\""},
    {"'hello', [], {'version': 1}", SPX_ERR_PROTOCOL, "only one"},
    {"'spmv', 9, {}", SPX_ERR_PROTOCOL, "list"},
    {"'spmv', [9, -2, 1], {}", SPX_ERR_PROTOCOL, "positive integer"},
    {"'spmv', [9, 2, 1, 1, 1, 1, 1, 1, 1], {}", SPX_ERR_PROTOCOL, "at most"},
    {"'spmv', [262145, 2, 1], {}", SPX_ERR_LIMIT, "262144"},
    {"'spmv', [9, 2, 77], {}", SPX_ERR_NOT_FOUND, "77 names nothing"},
    {"'spmv', [9, 2, 1], {'alpha': {'id': 77}}", SPX_ERR_NOT_FOUND, "77 names nothing"},
    {"'release', [77], {}", SPX_ERR_NOT_FOUND, "77 names nothing"},
    {"'spmv', [9, 2], {}", SPX_ERR_INVALID, "x is missing"},
    {"'spmv', [9, 2, 1], {'colour': 1}", SPX_ERR_INVALID, "colour"},
    {"'spmv', [9, 2, 1], {'threshold': 1}", SPX_ERR_INVALID, "threshold"},
    {"'spmv', [9, 2, 1], {'trans_a': 'sideways'}", SPX_ERR_INVALID, "trans_a"},
    {"'spmv', [9, 2, 1], {'alpha': 'two'}", SPX_ERR_INVALID, "alpha"},
    {"'spmv', [9, 2, 1], {'deadline_us': -1}", SPX_ERR_INVALID, "deadline_us"},
    {"'spmv', [9, 1, 1], {}", SPX_ERR_TYPE, "A must be sparse"},
    {"'spmv', [9, 2, 4], {}", SPX_ERR_TYPE, "i32"},
    {"'spmv', [9, 2, 5], {}", SPX_ERR_SHAPE, "x "},
    {"'upload', [9], {'shape': [-1]}", SPX_ERR_SHAPE, "-1"},
    {"'upload', [9], {'shape': [1, 1, 1, 1]}", SPX_ERR_INVALID, "shape"},
    {"'upload', [9], {'shape': [4294967296, 4294967296]}", SPX_ERR_LIMIT, "upload"},
    {"'upload', [9], {'shape': [8796093022208]}", SPX_ERR_QUOTA, "allowed"},
    {"'upload', [10], {'shape': [1], 'data': '123456789'}", SPX_ERR_INDEX, "9 bytes"},
    {"'upload', [10, 1], {'shape': [1], 'size': 8}", SPX_ERR_TYPE, "made by share"},
    {"'upload', [11, 3], {'shape': [4], 'size': 8, 'region_offset': 25}", SPX_ERR_INDEX, "the region"},
    {"'read', [null, 1], {'size': 8, 'offset': 9223372036854775807}", SPX_ERR_INDEX, "do not lie within"},
    {"'read', [null, 1], {'size': -8}", SPX_ERR_INDEX, "do not lie within"},
    {"'read', [null, 1], {'size': 524289}", SPX_ERR_LIMIT, "region"},
    {"'read', [3, 3], {'size': 8}", SPX_ERR_INVALID, "must differ"},
    {"'values', [12, 2], {'count': 1000}", SPX_ERR_SHAPE, "1000"},
    {"'assemble', [13, 4, 4, 5], {'format': 'coo', 'shape': [2147483648, 1]}", SPX_ERR_LIMIT, "2147483647"},
    {"'share', [14], {'shape': [8796093022208]}", SPX_ERR_QUOTA, "pinned"},
    {"'upload', [15, 14], {'shape': [1], 'size': 8}", SPX_ERR_QUOTA, "pinned"},
    {"'read', [14, 1], {'size': 8}", SPX_ERR_QUOTA, "pinned"},
    {"'publish', [1], {'name': 'a\\u0000b'}", SPX_ERR_INVALID, "zero byte"},
    {"'open', [16], {'name': 'nothing'}", SPX_ERR_NOT_FOUND, "nothing"},
    {"'open', [16], {'name': 'nothing', 'version': 5}", SPX_ERR_STALE, "version 5"},
};

START_TEST(bad_requests_are_refused_in_order)
{
    struct wire *wire = open_with_operands(_i);
    const uint64_t first = wire->sequence + 1;

    for (size_t i = 0; i < SPX_COUNT_OF(bad_requests); i++)
        wire_request(wire, "%s", bad_requests[i].request);
    for (size_t i = 0; i < SPX_COUNT_OF(bad_requests); i++) {
        expect_status(wire_reply(wire), bad_requests[i].status, bad_requests[i].text, bad_requests[i].request,
                      __FILE__, __LINE__);
        ck_assert_uint_eq(wire->reply.sequence, first + i);
    }
    OK(ASK(wire, "'spmv', [20, 2, 1], {}"));
    expect_everyone_carries_on(wire);
}
END_TEST

static void queue_random_request(struct wire *wire, unsigned *seed)
{
    const struct op_spec *op = &op_table[rand_r(seed) % OP_HELLO];
    int ids[4] = {6 + rand_r(seed) % 3};

    for (int slot = 1; slot < 4; slot++)
        ids[slot] = op->operands[slot].name ? rand_r(seed) % 9 : 0;
    wire_request(wire, "'%s', [%d, %d, %d, %d], {%s}", op->name, ids[0], ids[1], ids[2], ids[3],
                 op->options & OPTION(SHAPE) ? "'shape': [4]" : "");
}

/* Random ops on random ids reach states that no table lists: failed outputs as inputs, aliases, regions. */
START_TEST(every_random_request_is_answered)
{
    struct wire *wire = open_with_operands(_i);
    unsigned seed = 1 + (unsigned)_i;

    for (int round = 0; round < 100; round++) {
        const uint64_t first = wire->sequence + 1;

        for (int i = 0; i < 100; i++)
            queue_random_request(wire, &seed);
        for (uint64_t due = first; due <= wire->sequence; due++) {
            const spx_status status = wire_reply(wire);

            REQUIRE((status < SPX_ERR_PROTOCOL || status == SPX_ERR_PIVOT) && wire->reply.sequence == due,
                    "request %d: %s", (int)due, spx_error_message());
        }
    }
    expect_everyone_carries_on(wire);
}
END_TEST

START_TEST(every_garbled_request_is_answered)
{
    enum { FRAMES = 5000 };
    static const char good[] = "\x94\x09\xa4spmv\x93\x09\x02\x01\x82\xa5\x61lpha\x02\xa7trans_a\xa5plain";
    struct wire *wire = open_with_operands(_i);
    unsigned seed = 7;

    wire_frame(wire, BYTES(good));
    OK(wire_reply(wire));
    for (int i = 0; i < FRAMES; i++) {
        char bytes[sizeof good - 1];

        memcpy(bytes, good, sizeof bytes);
        for (int changes = 1 + i % 4; changes > 0; changes--)
            bytes[(size_t)rand_r(&seed) % sizeof bytes] = (char)rand_r(&seed);
        wire_frame(wire, bytes, sizeof bytes);
    }
    for (int i = 0; i < FRAMES; i++)
        REQUIRE(wire_reply(wire) <= SPX_ERR_PROTOCOL, "frame %d: %s", i, spx_error_message());
    expect_everyone_carries_on(wire);
}
END_TEST

START_TEST(an_oversized_frame_closes_only_its_connection)
{
    spx_client *neighbour = rig_client(RING);
    struct wire *wire = open_with_operands(_i);

    wire_bytes(wire, BYTES("\x01\x00\x10\x00"));
    FAILS(wire_reply(wire), SPX_ERR_LIMIT, "1048577 bytes is over the limit of 1048576");
    FAILS(wire_reply(wire), SPX_ERR_CONNECTION, "");
    expect_service(neighbour);
}
END_TEST

START_TEST(the_largest_frame_is_read)
{
    struct wire *wire = wire_open(_i);
    char *zeros = calloc(SPX_MAX_FRAME_BYTES, 1);

    wire_frame(wire, zeros, SPX_MAX_FRAME_BYTES);
    free(zeros);
    FAILS(wire_reply(wire), SPX_ERR_PROTOCOL, "one msgpack value");
    expect_everyone_carries_on(wire);
}
END_TEST

START_TEST(a_frame_may_come_byte_by_byte_or_never_end)
{
    static const char frame[] = "\x0b\0\0\0\x94\x09\xa6status\x90\x80";
    struct wire *slow = wire_open(_i), *cut = open_with_operands(_i);

    wire_bytes(cut, frame, 9);
    ck_assert(wire_send(cut));
    for (size_t i = 0; i < sizeof frame - 1; i++, usleep(500)) {
        wire_bytes(slow, &frame[i], 1);
        ck_assert(wire_send(slow));
    }
    OK(wire_reply(slow));
    ck_assert_uint_eq(slow->reply.sequence, 9);
    wire_hang_up(cut);
    expect_everyone_carries_on(slow);
}
END_TEST

START_TEST(nothing_is_served_before_a_good_hello)
{
    struct wire *wire = wire_connect();

    wire_connect(); /* and one that never says anything */
    FAILS(ASK(wire, "'upload', [1], {'shape': [4]}"), SPX_ERR_PROTOCOL, "must be hello");
    FAILS(ASK(wire, "'stop', [], {}"), SPX_ERR_PROTOCOL, "must be hello");
    FAILS(ASK(wire, "'hello', [], {'version': 2}"), SPX_ERR_UNSUPPORTED, "version 1, not 2");
    FAILS(ASK(wire, "'hello', [], {'version': 1, 'device': 2}"), SPX_ERR_NOT_FOUND, "no device 2");
    OK(ASK(wire, "'hello', [], {'version': 1}"));
    expect_everyone_carries_on(wire);
}
END_TEST

static void send_with_descriptor(struct wire *wire, int descriptor)
{
    struct byte_queue *out = &wire->channel.out;
    union {
        struct cmsghdr header;
        char room[CMSG_SPACE(sizeof(int))];
    } control = {.header = {CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS}};
    const struct msghdr message = {.msg_iov = &(struct iovec){out->data + out->begin, 1},
                                   .msg_iovlen = 1,
                                   .msg_control = &control,
                                   .msg_controllen = sizeof control};

    memcpy(CMSG_DATA(&control.header), &descriptor, sizeof descriptor);
    ck_assert_int_eq(sendmsg(wire->channel.socket, &message, 0), 1);
    byte_queue_consume(out, wire->channel.ring ? 0 : 1);
}

/* A pipe hangs up only when no copy of its other end is left. */
START_TEST(descriptors_sent_to_the_daemon_are_not_kept)
{
    struct wire *wire = wire_open(_i);
    int ends[2];

    ck_assert_int_eq(pipe2(ends, O_CLOEXEC), 0);
    wire_request(wire, "'status', [], {}");
    send_with_descriptor(wire, ends[1]);
    close(ends[1]);
    OK(wire_reply(wire));
    ck_assert_int_eq(poll(&(struct pollfd){ends[0], POLLIN}, 1, 20000), 1);
    expect_everyone_carries_on(wire);
}
END_TEST

START_TEST(ids_are_private_to_a_connection)
{
    struct wire *owner = wire_open(_i), *other = wire_open(_i);

    OK(ASK(owner, "'upload', [262144], {'shape': [1], 'data': 'my bytes'}"));
    FAILS(ASK(other, "'read', [null, 262144], {'size': 8}"), SPX_ERR_NOT_FOUND, "names nothing");
    FAILS(ASK(other, "'release', [262144], {}"), SPX_ERR_NOT_FOUND, "names nothing");
    OK(ASK(owner, "'read', [null, 262144], {'size': 8}"));
    ck_assert_mem_eq(owner->reply.result->via.bin.ptr, "my bytes", 8);
}
END_TEST

void add_frame_cases(void)
{
    begin_case("frames", roomy_options);
    ADD_FOR_EACH(frames_that_are_no_requests_are_refused, TRANSPORTS);
    ADD_FOR_EACH(bad_requests_are_refused_in_order, TRANSPORTS);
    ADD_FOR_EACH(every_random_request_is_answered, TRANSPORTS);
    ADD_FOR_EACH(every_garbled_request_is_answered, TRANSPORTS);
    ADD_FOR_EACH(an_oversized_frame_closes_only_its_connection, TRANSPORTS);
    ADD_FOR_EACH(the_largest_frame_is_read, TRANSPORTS);
    ADD_FOR_EACH(a_frame_may_come_byte_by_byte_or_never_end, TRANSPORTS);
    ADD(nothing_is_served_before_a_good_hello);
    ADD_FOR_EACH(descriptors_sent_to_the_daemon_are_not_kept, TRANSPORTS);
    ADD_FOR_EACH(ids_are_private_to_a_connection, TRANSPORTS);
}
