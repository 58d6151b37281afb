/* Clients that die, stall or scribble harm nobody else. The rig checks afterwards that they leak nothing. */
#include "tests/daemon/samples.h"
#include "tests/daemon/wire.h"

#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

/* Touches every kind of thing that a connection can hold or have pending. */
static void work_for_ever(void *transport)
{
    spx_client *client = rig_client(*(int *)transport);
    const spx_product transposed = {.trans_a = SPX_TRANSPOSE};
    const spx_meta meta = meta_vector(SPX_F64, MEDIUM(0).rows);

    for (unsigned round = 0;; round++) {
        spx_object *a = round % 2 ? opened(client, "common") : sample_matrix(client, MEDIUM(round));
        spx_object *x = NULL, *y = NULL;

        OK(spx_dense_create_shared(client, &x, &meta, &(void *){0}));
        for (int i = 0; i < 20; i++)
            OK(spx_spmv(&y, a, x, i % 2 ? &transposed : NULL, NULL));
        spx_object_release(sample_vector(client, 300000, round));
        OK(spx_publish(round % 2 ? y : a, "scrap", &(spx_publishing){.is_volatile = round % 3 != 1}));
        spx_object_release(a);
    }
}

static void kill_child(pid_t child)
{
    int status = 0;

    kill(child, SIGKILL);
    waitpid(child, &status, 0);
    REQUIRE(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL, "a child ended by itself, with %d", status);
}

START_TEST(clients_are_killed_at_any_moment)
{
    spx_client *client = rig_client(RING);
    unsigned seed = (unsigned)getpid();

    for (unsigned round = 0; round < 30; round++) {
        publish_sample(client, "common", MEDIUM(round), (spx_publishing){.is_volatile = true});
        const pid_t children[] = {start_child(work_for_ever, &_i), start_child(work_for_ever, &_i)};

        usleep((unsigned)rand_r(&seed) % (1000 * round + 1));
        kill_child(children[0]);
        expect_matrix(client, opened(client, "common"), MEDIUM(round));
        kill_child(children[1]);
    }
}
END_TEST

/* Were they all served, the replies would take 25 GiB. */
START_TEST(a_client_that_never_reads_is_paused)
{
    spx_client *neighbour = rig_client(RING);
    struct wire *wire = wire_open(_i);
    const uint64_t reads = report_of(neighbour)->ops[OP_READ].requests;

    OK(ASK(wire, "'upload', [1], {'shape': [65536]}"));
    for (int i = 0; i < 50000; i++)
        wire_request(wire, "'read', [null, 1], {'size': 524288, 'offset': 0, 'deadline_us': 60000000}");
    for (int i = 0; i < 50; i++) {
        ck_assert(!wire_send(wire));
        expect_service(neighbour);
    }
    ck_assert_uint_lt(report_of(neighbour)->ops[OP_READ].requests - reads, 50 + 32);
    for (int i = 0; i < 40; i++)
        OK(wire_reply(wire));
}
END_TEST

static void scribble(void *memory, size_t size, unsigned *seed)
{
    for (size_t i = 0; i < size; i++)
        ((volatile char *)memory)[i] = (char)(rand_r(seed) >> 8);
}

START_TEST(corrupt_ring_positions_close_the_connection)
{
    struct wire *wire = wire_open(RING);

    __atomic_store_n(&wire->channel.ring->sides[RING_CLIENT].written, RING_BYTES + 1, __ATOMIC_SEQ_CST);
    send(wire->channel.socket, "", 1, MSG_NOSIGNAL);
    FAILS(wire_reply(wire), SPX_ERR_PROTOCOL, "corrupt");
    FAILS(wire_reply(wire), SPX_ERR_CONNECTION, "");
}
END_TEST

START_TEST(a_client_scribbles_on_its_ring)
{
    spx_client *neighbour = rig_client(RING);

    for (unsigned round = 0, seed = 1; round < 40; round++) {
        struct wire *wire = wire_open(RING);
        struct ring *ring = wire->channel.ring;

        for (int i = 0; i < 300; i++)
            wire_request(wire, i % 3 ? "'upload', [%d], {'shape': [1000]}" : "'share', [%d], {}", 1 + i % 9);
        wire_send(wire);
        if (round % 2)
            scribble(ring->bytes[RING_CLIENT] + 40 * round, 8, &seed);
        else
            scribble(ring, round % 4 ? sizeof ring->sides : sizeof *ring, &seed);
        send(wire->channel.socket, "", 1, MSG_NOSIGNAL);
        expect_service(neighbour);
        wire_hang_up(wire);
    }
}
END_TEST

enum { ENTRIES = 20000 };

/* Mostly good indices, so that many uploads pass their check and are then changed under the daemon. */
static void flip_indices_for_ever(void *region)
{
    volatile int32_t *indices = region;

    for (unsigned seed = 1;;) {
        const int at = rand_r(&seed) % ENTRIES;

        indices[at] = INT32_MAX;
        for (int i = 0; i < 20; i++)
            indices[(at + 1 + i) % ENTRIES] = rand_r(&seed) % 100;
        indices[at] = 0;
    }
}

START_TEST(a_client_scribbles_on_its_region)
{
    spx_client *neighbour = rig_client(RING);
    struct wire *wire = wire_open(_i);

    OK(ASK(wire, "'share', [1], {'shape': [%d]}", ENTRIES));
    OK(ASK(wire, "'upload', [2], {'shape': [100]}"));
    const pid_t child = start_child(flip_indices_for_ever, wire_map_region(wire, ENTRIES * sizeof(double)));
    for (int round = 0; round < 40; round++) {
        OK(ASK(wire, "'upload', [3, 1], {'shape': [%d], 'dtype': 'i32', 'size': %d}", ENTRIES, 4 * ENTRIES));
        const spx_status status =
            ASK(wire, "'assemble', [4, 3, 3, 1], {'format': 'coo', 'shape': [100, 100]}");

        FAILS(status, status == SPX_OK ? SPX_OK : SPX_ERR_INDEX, "");
        FAILS(ASK(wire, "'spmv', [5, 4, 2], {}"), status, "");
        expect_service(neighbour);
    }
    kill_child(child);
}
END_TEST

static void leave_secrets(int64_t length)
{
    spx_client *client = rig_client(RING);

    for (unsigned i = 0; i < 8; i++)
        sample_vector(client, length, i);
    OK(spx_client_wait(client));
    rig_disconnect(client);
    client = rig_client(SOCKET);
    EVENTUALLY(device_of(client).used_bytes == 0, "the secrets are not freed");
}

static void expect_zeros(const char *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        REQUIRE(bytes[i] == 0, "byte %zu is not zero", i);
}

/* The cancellation races the upload. */
static spx_status cancel_upload(struct wire *wire, int id, int length)
{
    wire_request(wire, "'upload', [%d, 1], {'shape': [%d]}", id, length);
    return ASK(wire, "'cancel', [], {'target': %d}", (int)wire->sequence);
}

START_TEST(recycled_memory_shows_no_old_data)
{
    const int length = _i ? 65536 : 31, size = 8 * length;
    struct wire *wire = wire_open(RING);

    leave_secrets(length);
    OK(ASK(wire, "'share', [1], {'shape': [%d]}", length));
    expect_zeros(wire_map_region(wire, (size_t)size), (size_t)size);
    OK(ASK(wire, "'upload', [2], {'shape': [%d]}", length));
    OK(ASK(wire, "'upload', [3], {'shape': [%d], 'data': '\\u0000'}", length));
    OK(ASK(wire, "'upload', [4, 1], {'shape': [%d], 'size': 3}", length));
    for (int made = 2; made <= 4; made++) {
        OK(ASK(wire, "'read', [null, %d], {'size': %d}", made, size));
        expect_zeros(wire->reply.result->via.bin.ptr, (size_t)size);
    }

    int id = 4;
    EVENTUALLY(cancel_upload(wire, ++id, length) == SPX_ERR_CANCELLED, "no upload is cancelled in time");
    FAILS(ASK(wire, "'write', [%d], {'data': 'x'}", id), SPX_ERR_CANCELLED, "");
    FAILS(ASK(wire, "'read', [null, %d], {'size': %d}", id, size), SPX_ERR_CANCELLED, "");
}
END_TEST

void add_isolation_cases(void)
{
    begin_case("isolation", roomy_options);
    ADD_FOR_EACH(clients_are_killed_at_any_moment, TRANSPORTS);
    ADD_FOR_EACH(a_client_that_never_reads_is_paused, TRANSPORTS);
    ADD(corrupt_ring_positions_close_the_connection);
    ADD(a_client_scribbles_on_its_ring);
    ADD_FOR_EACH(a_client_scribbles_on_its_region, TRANSPORTS);
    ADD_FOR_EACH(recycled_memory_shows_no_old_data, 2);
}
