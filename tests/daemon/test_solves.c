/* Solves among other clients: progress, cancellation, deadlines, and a device that is full. */
#include "tests/daemon/samples.h"

#include <math.h>

enum { LANES = 5 };

/* A small system may run whole in one kernel, and a large one as many. */
static const int64_t sizes[] = {5000, 300000};

struct system {
    spx_client *client;
    spx_object *a, *b, *x;
    spx_future done;
};

/* Symmetric, with `centre` on the diagonal, and -4 and 1 beside it. From 6 up it is definite. */
static struct system make_system(enum transport transport, int64_t rows, double centre)
{
    spx_client *client = rig_client(transport);
    struct system system = {client, .b = sample_vector(client, rows, 3)};
    const double stencil[] = {1, -4, centre, -4, 1};
    int32_t offsets[] = {-2, -1, 0, 1, 2};
    double *values = calloc(5 * (size_t)rows, sizeof *values);

    for (int64_t k = 0; k < 5 * rows; k++)
        values[k] = stencil[k / rows];
    OK(spx_sparse_upload(client, &system.a,
                         &(spx_sparse){SPX_DIA, SPX_F64, SPX_I32, .rows = rows, .cols = rows, .count = 5,
                                       .col_index = offsets, .values = values},
                         NULL));
    free(values);
    OK(spx_client_wait(client));
    return system;
}

/* At 6 the matrix is so ill-conditioned that CG takes many millions of steps. */
static struct system start_endless(enum transport transport, int64_t rows, int64_t deadline_us)
{
    const spx_solver solver = {.rtol = 1e-300, .maxiter = INT64_MAX, .progress = true};
    struct system system = make_system(transport, rows, 6);

    spx_client_set_deadline(system.client, deadline_us);
    OK(spx_solve(&system.x, system.a, system.b, &solver, &system.done));
    spx_client_set_deadline(system.client, 0);
    return system;
}

static uint64_t await_progress(const struct system *system, uint64_t past)
{
    spx_outcome outcome = {0};

    for (int tries = 0; outcome.iterations <= past; tries++) {
        REQUIRE(tries < 2000, "no progress past iteration %d", (int)past);
        FAILS(spx_object_outcome(system->x, 10, &outcome), SPX_ERR_AGAIN, "");
    }
    ck_assert(outcome.stop == SPX_RUNNING && outcome.systems == 1 && outcome.converged == 0);
    ck_assert(outcome.residual > 0 && isfinite(outcome.residual));
    return outcome.iterations;
}

static void cancel(const struct system *system)
{
    OK(spx_future_cancel(system->client, system->done));
    FAILS(spx_future_wait(system->client, system->done, -1), SPX_ERR_CANCELLED, "solve");
}

static double *solve_briefly(struct system *system, spx_method method, spx_precond precond)
{
    OK(spx_solve(&system->x, system->a, system->b, &(spx_solver){method, precond}, NULL));
    return fetch(system->x);
}

START_TEST(a_solve_reports_progress_and_can_be_cancelled)
{
    struct system system = start_endless(_i % TRANSPORTS, sizes[_i / TRANSPORTS], 0);
    spx_object *y = NULL;

    await_progress(&system, await_progress(&system, 0));
    cancel(&system);
    OK(spx_spmv(&y, system.a, system.x, NULL, NULL));
    FAILS(spx_client_wait(system.client), SPX_ERR_CANCELLED, "comes from a request that failed");
    expect_service(system.client);
}
END_TEST

START_TEST(a_solve_ends_at_its_deadline)
{
    const struct system system = start_endless(RING, sizes[_i], 100000);

    FAILS(spx_future_wait(system.client, system.done, -1), SPX_ERR_DEADLINE, "deadline");
    expect_service(system.client);
}
END_TEST

/* Eliminating a full matrix takes five billion updates, each row's after the one before. */
START_TEST(a_factorisation_ends_at_its_deadline)
{
    spx_client *client = rig_client(RING);
    spx_object *a = sample_matrix(client, (struct sample){2500, 2500, 1}), *lu = NULL;
    struct system system = make_system(RING, 1000, 12);

    OK(spx_client_wait(client));
    spx_client_set_deadline(client, 5000);
    OK(spx_ilu0(&lu, a, 10000, NULL));
    FAILS(spx_client_wait(client), SPX_ERR_DEADLINE, "deadline");
    free(solve_briefly(&system, SPX_GMRES, SPX_ILU0));
}
END_TEST

/* Leaving the rig checks that the solve's memory has come back. */
START_TEST(hanging_up_ends_a_solve)
{
    const struct system system = start_endless(RING, sizes[_i], 0);
    spx_client *other = rig_client(RING);

    await_progress(&system, 0);
    rig_disconnect(system.client);
    EVENTUALLY(report_of(other)->connections == 1, "the connection lingers");
}
END_TEST

/* There are more solves than lanes, so they must also take turns with each other. */
START_TEST(endless_solves_let_other_clients_through)
{
    struct system endless[LANES + 1];

    for (size_t i = 0; i < SPX_COUNT_OF(endless); i++)
        endless[i] = start_endless(RING, i == 0 ? sizes[1] : sizes[0], 0);
    for (size_t i = 0; i < SPX_COUNT_OF(endless); i++)
        await_progress(&endless[i], 0);

    struct system brief = make_system(RING, 1000, 12);

    expect_service(brief.client);
    free(solve_briefly(&brief, SPX_CG, SPX_IC0));
    for (size_t i = 0; i < SPX_COUNT_OF(endless); i++)
        cancel(&endless[i]);
}
END_TEST

static void queue_products(spx_object *operands[3])
{
    for (int i = 0; i < 8; i++)
        OK(spx_spmv(&operands[2], operands[0], operands[1], NULL, NULL));
}

/* Kernels whose blocks wait for each other must not count on having the device to themselves. */
START_TEST(solves_on_a_full_device_end_with_the_same_bits)
{
    enum { CROWD = 4 };
    const int64_t rows = _i ? 40000 : 2000;
    spx_client *neighbour = rig_client(RING);
    spx_object *operands[3] = {sample_matrix(neighbour, LONG(1)), sample_vector(neighbour, LONG(1).rows, 2)};
    struct system crowd[CROWD];
    double *alone[CROWD];

    for (int i = 0; i < CROWD; i++) {
        crowd[i] = make_system(RING, rows, 12);
        alone[i] = solve_briefly(&crowd[i], (spx_method)i, i % 2 ? SPX_ILU0 : SPX_NO_PRECOND);
    }

    const struct system endless = start_endless(RING, sizes[1], 0);

    for (int round = 0; round < 3; round++) {
        for (int i = 0; i < CROWD; i++) {
            queue_products(operands);
            OK(spx_spsv(&crowd[i].x, crowd[i].a, crowd[i].b, &(spx_triangle){.upper = i % 2}, NULL));
            OK(spx_solve(&crowd[i].x, crowd[i].a, crowd[i].b,
                         &(spx_solver){(spx_method)i, i % 2 ? SPX_ILU0 : SPX_NO_PRECOND}, NULL));
        }
    }
    for (int i = 0; i < CROWD; i++) {
        double *crowded = fetch(crowd[i].x);

        ck_assert_mem_eq(crowded, alone[i], (size_t)rows * sizeof *crowded);
        free(crowded);
        free(alone[i]);
    }
    expect_product(operands[2], LONG(1), 2);
    cancel(&endless);
}
END_TEST

void add_solve_cases(void)
{
    begin_case("solves", roomy_options);
    ADD_FOR_EACH(a_solve_reports_progress_and_can_be_cancelled, 2 * TRANSPORTS);
    ADD_FOR_EACH(a_solve_ends_at_its_deadline, 2);
    ADD(a_factorisation_ends_at_its_deadline);
    ADD_FOR_EACH(hanging_up_ends_a_solve, 2);
    ADD(endless_solves_let_other_clients_through);
    ADD_FOR_EACH(solves_on_a_full_device_end_with_the_same_bits, 2);
}
