/* Grouping and fusion happen, and change no bit. */
#include "tests/daemon/samples.h"

#include <inttypes.h>

enum { CLIENTS = 8, LINKS = 24 };

/* A client's requests each read the one before, so only those of different clients can share a launch. */
struct chain {
    spx_client *client;
    spx_object *a, *x, *other, *links[2], *gate;
    double *alone;
};

static const spx_scalar shrinkage = {.re = 0.4};
static const spx_product shrinking = {.alpha = &shrinkage};

static spx_status link_spmv(struct chain *chain, spx_object **out, spx_object *in)
{
    return spx_spmv(out, chain->a, in, &shrinking, NULL);
}

static spx_status link_spmm(struct chain *chain, spx_object **out, spx_object *in)
{
    return spx_spmm(out, chain->a, in, &shrinking, NULL);
}

static spx_status link_axpby(struct chain *chain, spx_object **out, spx_object *in)
{
    (void)chain;
    return spx_axpby(out, SPX_NUMBER(0.7), in, SPX_NUMBER(0.3), NULL);
}

static spx_status link_add(struct chain *chain, spx_object **out, spx_object *in)
{
    return spx_add(out, in, chain->other, NULL);
}

static spx_status link_dot(struct chain *chain, spx_object **out, spx_object *in)
{
    (void)out;
    (void)in;
    return spx_dot(&chain->links[0], chain->x, chain->other, NULL);
}

static spx_status link_norm(struct chain *chain, spx_object **out, spx_object *in)
{
    (void)out;
    (void)in;
    return spx_norm(&chain->links[0], chain->x, NULL);
}

struct kind {
    const char *name;
    spx_status (*link)(struct chain *chain, spx_object **out, spx_object *in);
    int columns; /* of a link: 0 for a scalar, 1 for a vector */
};

static const struct kind kinds[] = {{"spmv", link_spmv, 1}, {"spmm", link_spmm, 4}, {"axpby", link_axpby, 1},
                                    {"add", link_add, 1},   {"dot", link_dot, 0},   {"norm", link_norm, 0}};

static void reset(struct chain *chain, const struct kind *kind, unsigned seed)
{
    const int64_t rows = spx_object_meta(chain->a)->shape[0];
    const spx_meta meta = {SPX_DENSE, SPX_F64, .ndim = SPX_MIN_OF(kind->columns, 2), {rows, kind->columns}};

    for (unsigned i = 0; i < 2; i++)
        OK(try_array(chain->client, &chain->links[i], meta, seed + i));
    OK(spx_client_wait(chain->client));
}

static void submit(struct chain *chain, const struct kind *kind, int link)
{
    OK(kind->link(chain, &chain->links[(link + 1) % 2], chain->links[link % 2]));
}

static void run_alone(struct chain *chain, const struct kind *kind, int links, unsigned seed)
{
    reset(chain, kind, seed);
    for (int link = 0; link < links; link++) {
        submit(chain, kind, link);
        OK(spx_client_wait(chain->client));
    }
    chain->alone = fetch(chain->links[0]);
    reset(chain, kind, seed);
}

/* An array that device 0 has yet to load. Clients that begin by copying it all wait for that one load, so
 * their requests are found waiting together however the daemon's threads are scheduled. */
static void build_gate(struct chain *chains, int count)
{
    spx_client *elsewhere = rig_connect((spx_config){.choose_device = true, .device = 1});
    const spx_meta meta = meta_vector(SPX_F64, 4 * MIB);
    spx_object *zeros = NULL;

    OK(spx_fill(elsewhere, &zeros, &meta, NULL, NULL));
    OK(spx_publish(zeros, "gate", NULL));
    for (int c = 0; c < count; c++)
        chains[c].gate = opened(chains[c].client, "gate");
}

/* Runs each chain alone and then all together, and compares. Gives the jobs and launches of the latter. */
static spx_device_report run_together(struct chain *chains, int count, const struct kind *kind, int links)
{
    for (int c = 0; c < count; c++)
        run_alone(&chains[c], kind, links, 10 * (unsigned)c);
    build_gate(chains, count);

    const spx_device_report before = device_of(chains->client);
    rig_freeze();
    for (int c = 0; c < count; c++)
        OK(spx_copy(&(spx_object *){0}, chains[c].gate, NULL));
    for (int i = 0; i < count * links; i++)
        submit(&chains[i % count], kind, i / count);
    rig_thaw();
    for (int c = 0; c < count; c++)
        OK(spx_client_wait(chains[c].client));

    const spx_device_report after = device_of(chains->client);
    for (struct chain *chain = chains; chain < chains + count; chain++) {
        double *together = fetch(chain->links[0]);

        REQUIRE(memcmp(together, chain->alone, meta_bytes(spx_object_meta(chain->links[0]))) == 0,
                "%s gives other bits in company", kind->name);
        free(together);
        free(chain->alone);
    }
    return (spx_device_report){.jobs = after.jobs - before.jobs,
                               .launches = after.launches - before.launches};
}

static void expect_shared_launches(spx_device_report counted, const struct kind *kind, uint64_t requests)
{
    /* A job that must first get memory runs on a lane, and is a launch of its own that is not counted. */
    REQUIRE(counted.jobs <= requests && counted.launches + (requests - counted.jobs) <= requests * 3 / 4,
            "%" PRIu64 " requests of %s made %" PRIu64 " jobs in %" PRIu64 " launches", requests, kind->name,
            counted.jobs, counted.launches);
}

START_TEST(small_jobs_of_different_clients_share_launches)
{
    struct chain chains[CLIENTS];

    for (unsigned c = 0; c < CLIENTS; c++) {
        spx_client *client = rig_client(c % TRANSPORTS);
        const struct sample sample = {20000 + 1001 * c, 3 + c, c};

        chains[c] =
            (struct chain){client, sample_matrix(client, sample), sample_vector(client, sample.rows, 1),
                           sample_vector(client, sample.rows, 2)};
    }
    expect_shared_launches(run_together(chains, CLIENTS, &kinds[_i], LINKS), &kinds[_i], CLIENTS * LINKS);
}
END_TEST

START_TEST(long_spmvs_on_one_matrix_are_fused_unless_refused)
{
    enum { FUSERS = 4, FEW_LINKS = 6, REQUESTS = FUSERS * FEW_LINKS };
    struct chain chains[FUSERS];

    publish_sample(rig_client(RING), "a", (struct sample){400000, 4, 1},
                   (spx_publishing){.is_volatile = true});
    for (int c = 0; c < FUSERS; c++) {
        spx_client *client = rig_connect((spx_config){.choose_device = true, .no_fusion = _i});

        chains[c] = (struct chain){client, opened(client, "a")};
    }

    const spx_device_report counted = run_together(chains, FUSERS, &kinds[0], FEW_LINKS);
    if (_i)
        ck_assert_uint_eq(counted.launches, REQUESTS);
    else
        expect_shared_launches(counted, &kinds[0], REQUESTS);
}
END_TEST

/* Random requests among a few vectors meet every hazard: read after write, write after read, and aliases. */
static void submit_tangle(spx_client *client, spx_object *a, spx_object **vectors, bool waits)
{
    const spx_product adding = {.alpha = SPX_NUMBER(0.2), .beta = SPX_NUMBER(0.5)};

    for (unsigned i = 0, seed = 5; i < 600; i++) {
        spx_object **out = &vectors[rand_r(&seed) % 6], *in = vectors[rand_r(&seed) % 6];
        const int choice = rand_r(&seed) % 8;

        OK(choice == 0   ? spx_copy(out, in, NULL)
           : choice == 1 ? spx_axpby(out, SPX_NUMBER(0.7), in, SPX_NUMBER(0.3), NULL)
                         : spx_spmv(out, a, in, choice % 2 ? &adding : &shrinking, NULL));
        if (waits)
            OK(spx_client_wait(client));
    }
}

START_TEST(one_clients_requests_take_effect_in_order)
{
    spx_client *client = rig_client(RING);
    spx_object *a = sample_matrix(client, SMALL(1)), *vectors[2][6];

    for (unsigned v = 0; v < 12; v++)
        vectors[v / 6][v % 6] = sample_vector(client, 1000, v % 6);
    submit_tangle(client, a, vectors[0], true);
    rig_freeze();
    submit_tangle(client, a, vectors[1], false);
    rig_thaw();
    for (int v = 0; v < 6; v++) {
        double *alone = fetch(vectors[0][v]), *grouped = fetch(vectors[1][v]);

        ck_assert_mem_eq(alone, grouped, 1000 * sizeof(double));
        free(alone);
        free(grouped);
    }
}
END_TEST

enum { ROTATED = 10000, ROTATIONS = 3000 };

static spx_object *rotation(spx_client *client)
{
    spx_sparse host = sample_host((struct sample){ROTATED, 1, 1});
    spx_object *a = NULL;

    for (int i = 0; i < ROTATED; i++)
        ((double *)host.values)[i] = 1;
    OK(spx_sparse_upload(client, &a, &host, NULL));
    spx_sparse_fini(&host);
    return a;
}

static void rotate_in_fits(void *argument)
{
    spx_client *client = rig_client(RING);
    spx_object *a = rotation(client), *x[2] = {sample_vector(client, ROTATED, 1), NULL};
    unsigned seed = (unsigned)(intptr_t)argument;

    for (int i = 0; i < ROTATIONS; i++) {
        OK(spx_spmv(&x[!(i % 2)], a, x[i % 2], NULL, NULL));
        if (rand_r(&seed) % 400 == 0)
            OK(spx_scale(&x[!(i % 2)], x[!(i % 2)], SPX_NUMBER(1), NULL, NULL, NULL));
        if (rand_r(&seed) % 64 != 0)
            OK(spx_client_wait(client));
        if (rand_r(&seed) % 50 == 0)
            usleep(rand_r(&seed) % 100);
    }

    double *result = fetch(x[ROTATIONS % 2]);
    for (int i = 0; i < ROTATED; i++)
        REQUIRE(result[i] == sample_value(1, (i + ROTATIONS) % ROTATED), "element %d is wrong", i);
    free(result);
}

/* On a GPU these go to resident kernels, which other ops dismiss and pauses let leave, perhaps as a job
 * comes. */
START_TEST(streaks_of_products_survive_pauses_and_other_ops)
{
    const intptr_t clients = 1 + 2 * _i;
    pid_t children[CLIENTS];

    for (intptr_t c = 0; c < clients; c++)
        children[c] = start_child(rotate_in_fits, (void *)c);
    for (intptr_t c = 0; c < clients; c++)
        await_child(children[c]);
}
END_TEST

/* Each request needs scratch while those before it still hold theirs, and no memory is cached yet. */
START_TEST(a_stream_of_requests_with_scratch_stays_off_the_lanes)
{
    enum { REQUESTS = 200 };

    rig_start(NULL);
    spx_client *client = rig_client(RING);
    spx_object *x = sample_vector(client, 300000, 1), *dot = NULL;
    const uint64_t before = device_of(client).jobs;

    rig_freeze();
    for (int i = 0; i < REQUESTS; i++)
        OK(spx_dot(&dot, x, x, NULL));
    rig_thaw();
    OK(spx_client_wait(client));
    ck_assert_uint_ge(device_of(client).jobs - before, REQUESTS * 3 / 4);
}
END_TEST

void add_grouping_cases(void)
{
    begin_case("grouping", roomy_options);
    ADD_FOR_EACH(small_jobs_of_different_clients_share_launches, SPX_COUNT_OF(kinds));
    ADD_FOR_EACH(long_spmvs_on_one_matrix_are_fused_unless_refused, 2);
    ADD(one_clients_requests_take_effect_in_order);
    ADD_FOR_EACH(streaks_of_products_survive_pauses_and_other_ops, 3);

    begin_case("cold", NULL);
    ADD(a_stream_of_requests_with_scratch_stays_off_the_lanes);
}
