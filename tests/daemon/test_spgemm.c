/* What SpGEMM promises: right and repeatable results for rows of every size, little scratch, quick refusal,
 * and a quick stop. */
#include "protocol/polling.h"
#include "tests/daemon/samples.h"

#include <inttypes.h>
#include <math.h>

/* A row has `width` entries, scattered over `span` columns that move right as the rows go down. Every
 * thousandth has `hub_width` instead, if that is given. */
struct factor {
    int64_t rows, cols, width, span, hub_width;
};

static const struct factor pairs[][2] = {
    {{150000, 150000, 2, 5}, {150000, 150000, 2, 7}},              /* many tiny rows */
    {{50000, 50000, 7, 40, 9}, {50000, 50000, 6, 30, 0}},          /* some have too many runs to be tiny */
    {{50000, 50000, 5, 40}, {50000, 50000, 4, 300, 200}},          /* or too many products */
    {{40000, 40000, 9, 30}, {40000, 40000, 2, 7}},                 /* many small rows */
    {{20000, 9000, 3, 90, 70}, {9000, 9000, 3, 20, 0}},            /* a few long ones among them */
    {{300, 300, 20, 60}, {300, 900, 40, 150}},                     /* products that collide */
    {{2000, 2000, 20, 40}, {2000, 2000, 13, 30}},                  /* the same, in shorter runs */
    {{9000, 9000, 24, 60, 300}, {9000, 9000, 12, 30, 900}},        /* the same, but for some rows */
    {{300, 2000, 17, 2000}, {2000, 1000000, 17, 1000000}},         /* products that do not */
    {{200, 2000, 9, 2000}, {2000, 2000000000, 20, 2000000000}},    /* the same, among very many columns */
    {{150, 3000, 12, 3000, 1500}, {3000, 20000, 50, 20000, 9000}}, /* long rows, of close columns */
    {{100, 500, 25, 500}, {500, 3000000, 120, 3000000}},           /* and of far ones */
    {{1, 400, 30, 400}, {400, 2500000, 200, 2500000}},             /* a query */
    {{20, 500, 90, 500}, {500, 3000000, 120, 3000000}},            /* too many of those to sort */
    {{1, 400, 9, 400}, {400, 900, 20, 900}},                       /* a short query, whose products collide */
    {{1, 400, 400, 400}, {400, 90000, 3, 90000, 9000}},            /* one with far more than they promise */
    {{3000, 90000, 1, 90000, 70000}, {90000, 60000, 2, 60000}},    /* rows of A with most of its entries */
    {{9, 30000, 1, 30000, 20000}, {30000, 40, 3, 40}},             /* the same, in long sums */
    {{40, 2000, 900, 2000}, {2000, 50, 12, 50}},                   /* long sums */
};

static int64_t width_of(const struct factor *f, int64_t row)
{
    return f->hub_width && row % 1000 == 7 ? SPX_MIN_OF(f->hub_width, f->span) : f->width;
}

static int32_t column_of(const struct factor *f, int64_t row, int64_t k)
{
    const int64_t band = f->span / width_of(f, row), start = row * (f->cols - f->span) / f->rows;
    const uint64_t noise = (uint64_t)(row * 1000003 + k) * UINT64_C(0x9e3779b97f4a7c15);

    return (int32_t)(start + k * band + (int64_t)((noise ^ noise >> 29) * noise >> 33) % band);
}

static spx_sparse factor_host(const struct factor *f, unsigned seed)
{
    int32_t *offsets = calloc((size_t)f->rows + 1, sizeof *offsets);

    REQUIRE(offsets, "out of memory");
    for (int64_t row = 0; row < f->rows; row++)
        offsets[row + 1] = offsets[row] + (int32_t)width_of(f, row);

    const int64_t count = offsets[f->rows];
    int32_t *columns = calloc((size_t)count + 1, sizeof *columns);
    double *values = calloc((size_t)count + 1, sizeof *values);

    REQUIRE(columns && values, "out of memory");
    for (int64_t row = 0; row < f->rows; row++)
        for (int64_t p = offsets[row]; p < offsets[row + 1]; p++) {
            columns[p] = column_of(f, row, p - offsets[row]);
            values[p] = sample_value(seed, p);
        }
    return (spx_sparse){SPX_CSR,
                        SPX_F64,
                        SPX_I32,
                        .rows = f->rows,
                        .cols = f->cols,
                        .count = count,
                        .row_index = offsets,
                        .col_index = columns,
                        .values = values};
}

struct product {
    spx_client *client;
    spx_sparse hosts[2];
    spx_object *a, *b;
};

static struct product product_create(const struct factor pair[2])
{
    struct product p = {rig_client(RING), {factor_host(&pair[0], 1), factor_host(&pair[1], 2)}};

    OK(spx_sparse_upload(p.client, &p.a, &p.hosts[0], NULL));
    OK(spx_sparse_upload(p.client, &p.b, &p.hosts[1], NULL));
    OK(spx_client_wait(p.client));
    return p;
}

static void product_destroy(struct product *p)
{
    spx_sparse_fini(&p->hosts[0]);
    spx_sparse_fini(&p->hosts[1]);
}

static spx_object *multiply(const struct product *p, spx_object *structure)
{
    spx_object *c = NULL;

    OK(spx_spgemm(&c, p->a, p->b, &(spx_product){.structure = structure}, NULL));
    OK(spx_client_wait(p->client));
    return c;
}

/* Releases the object. */
static spx_sparse take_home(spx_object *c)
{
    spx_sparse host = {.format = SPX_CSR, .index_dtype = SPX_I32};

    OK(spx_sparse_download(c, &host));
    spx_object_release(c);
    return host;
}

static void expect_same(spx_object *c, const spx_sparse *wanted)
{
    spx_sparse found = take_home(c);

    ck_assert_int_eq(found.count, wanted->count);
    ck_assert(memcmp(found.row_index, wanted->row_index, (size_t)(found.rows + 1) * sizeof(int32_t)) == 0);
    ck_assert(memcmp(found.col_index, wanted->col_index, (size_t)found.count * sizeof(int32_t)) == 0);
    ck_assert(memcmp(found.values, wanted->values, (size_t)found.count * sizeof(double)) == 0);
    spx_sparse_fini(&found);
}

/* Results ************************************************************************************************/

static int compare_columns(const void *left, const void *right)
{
    return *(const int32_t *)left - *(const int32_t *)right;
}

/* Adds a row's products to `sums`, at the positions of C, which must have them all. */
static void add_row(const spx_sparse *a, const spx_sparse *b, const spx_sparse *c, int64_t row, double *sums)
{
    const int32_t *a_offsets = a->row_index, *b_offsets = b->row_index, *c_offsets = c->row_index;
    const int32_t *a_columns = a->col_index, *b_columns = b->col_index, *c_columns = c->col_index;

    for (int32_t p = a_offsets[row]; p < a_offsets[row + 1]; p++)
        for (int32_t q = b_offsets[a_columns[p]]; q < b_offsets[a_columns[p] + 1]; q++) {
            const int32_t *found =
                bsearch(&b_columns[q], &c_columns[c_offsets[row]],
                        (size_t)(c_offsets[row + 1] - c_offsets[row]), sizeof *found, compare_columns);

            REQUIRE(found, "row %" PRId64 " lacks column %d", row, b_columns[q]);
            sums[found - c_columns] += ((const double *)a->values)[p] * ((const double *)b->values)[q];
        }
}

/* Every product is positive, so an entry that none reaches fails too. */
static void expect_right(const struct product *p, const spx_sparse *c)
{
    double *sums = calloc((size_t)c->count + 1, sizeof *sums);

    REQUIRE(sums, "out of memory");
    for (int64_t row = 0; row < c->rows; row++)
        add_row(&p->hosts[0], &p->hosts[1], c, row, sums);
    for (int64_t q = 0; q < c->count; q++)
        REQUIRE(fabs(((const double *)c->values)[q] - sums[q]) < 1e-12 * sums[q],
                "entry %" PRId64 " is wrong", q);
    free(sums);
}

/* A structure is known to be this product's own, or is a stranger with the same positions. */
START_TEST(every_way_to_a_product_gives_the_same_bits)
{
    struct product p = product_create(pairs[_i]);
    spx_sparse first = take_home(multiply(&p, NULL));
    spx_object *own = multiply(&p, NULL), *stranger = NULL;

    expect_right(&p, &first);
    OK(spx_sparse_upload(p.client, &stranger, &first, NULL));
    expect_same(multiply(&p, stranger), &first);
    for (int round = 0; round < 2; round++)
        expect_same(multiply(&p, own), &first);
    expect_same(own, &first);
    spx_sparse_fini(&first);
    product_destroy(&p);
}
END_TEST

/* Memory: a quota of 64 MiB ******************************************************************************/

#define QUOTA_BYTES (64 * MIB)

/* A small queue of rows, or a heap to merge one. */
static int64_t least_scratch_bytes(const struct factor *a)
{
    return MIB / 8 + 32 * a->hub_width;
}

/* Gives a client that holds all of the quota but `room_bytes`, in pieces that are not rounded up. */
static spx_client *leave_room(int64_t room_bytes)
{
    spx_client *hog = rig_client(RING);
    const int64_t wanted = QUOTA_BYTES - room_bytes - (int64_t)device_of(hog).used_bytes;

    ck_assert_int_ge(wanted, 0);
    for (int64_t piece = 256; piece <= wanted; piece *= 2) {
        const spx_meta meta = meta_vector(SPX_F64, piece / 8);

        if (wanted & piece)
            OK(spx_fill(hog, &(spx_object *){0}, &meta, NULL, NULL));
    }
    OK(spx_client_wait(hog));
    return hog;
}

static spx_object *multiply_within(const struct product *p, spx_object *structure, int64_t room_bytes)
{
    spx_client *hog = leave_room(room_bytes);
    spx_object *c = multiply(p, structure);

    rig_disconnect(hog);
    EVENTUALLY(report_of(p->client)->connections == 1, "the connection lingers");
    return c;
}

static void multiply_in_little_room(const struct factor pair[2], bool may_take_as_much_again)
{
    struct product p = product_create(pair);
    const int64_t input_bytes = (int64_t)device_of(p.client).used_bytes;
    spx_object *roomy = multiply(&p, NULL);
    const int64_t result_bytes = (int64_t)device_of(p.client).used_bytes - input_bytes;
    spx_sparse wanted = take_home(roomy);

    OK(spx_client_wait(p.client));
    const int64_t scratch_bytes =
        may_take_as_much_again ? input_bytes + result_bytes : least_scratch_bytes(pair);
    expect_same(multiply_within(&p, NULL, result_bytes + scratch_bytes), &wanted);
    spx_sparse_fini(&wanted);
    product_destroy(&p);
}

START_TEST(scratch_is_at_most_the_inputs_and_the_result)
{
    multiply_in_little_room(pairs[_i], true);
}
END_TEST

START_TEST(scratch_shrinks_to_fit_the_quota)
{
    multiply_in_little_room(pairs[_i], false);
}
END_TEST

START_TEST(a_structure_needs_room_only_for_its_values)
{
    struct product p = product_create(pairs[_i]);
    spx_sparse wanted = take_home(multiply(&p, NULL));
    spx_object *structure = multiply(&p, NULL);
    const int64_t values_bytes = wanted.count * 8 * 17 / 16; /* as the daemon may round it up */

    expect_same(multiply_within(&p, structure, values_bytes + least_scratch_bytes(pairs[_i])), &wanted);
    spx_sparse_fini(&wanted);
    product_destroy(&p);
}
END_TEST

/* Packing B would take more than the room that is left, and less than A's transpose holds. */
START_TEST(optional_scratch_drops_no_plan)
{
    struct product p = product_create((struct factor[]){{40, 2000, 900, 2000}, {2000, 50, 12, 50}});

    OK(spx_values(&(spx_object *){0}, p.a, SPX_CSC, NULL));
    OK(spx_client_wait(p.client));

    const uint64_t plan_bytes = device_of(p.client).plan_bytes;
    ck_assert_uint_gt(plan_bytes, 0);
    multiply_within(&p, NULL, MIB / 8);
    ck_assert_uint_eq(device_of(p.client).plan_bytes, plan_bytes);
    product_destroy(&p);
}
END_TEST

/* Under a checker, everything is slow. */
static void expect_prompt(int64_t start_ns, int64_t limit_ms)
{
    if (!getenv("SPX_TEST_WRAPPER"))
        ck_assert_int_lt((clock_ns() - start_ns) / NS_PER_MS, limit_ms);
}

static spx_object *ones(spx_client *client, int64_t rows, int64_t cols)
{
    const spx_meta meta = meta_matrix(SPX_F32, SPX_ROW_MAJOR, rows, cols);
    spx_object *dense = NULL, *sparse = NULL;

    OK(spx_fill(client, &dense, &meta, SPX_NUMBER(1), NULL));
    OK(spx_to_sparse(&sparse, dense, 0, NULL));
    spx_object_release(dense);
    OK(spx_client_wait(client));
    return sparse;
}

/* Counting all 10^12 entries would take a GPU many seconds. */
START_TEST(a_product_that_can_never_fit_is_refused_quickly)
{
    spx_client *client = rig_client(RING);
    spx_object *column = ones(client, 1000000, 1), *row = ones(client, 1, 1000000);
    const uint64_t used_bytes = device_of(client).used_bytes;
    const int64_t start_ns = clock_ns();

    OK(spx_spgemm(&(spx_object *){0}, column, row, NULL, NULL));
    FAILS(spx_client_wait(client), SPX_ERR_QUOTA, "000000 bytes of device memory are needed");
    expect_prompt(start_ns, 2000);
    ck_assert_uint_eq(device_of(client).used_bytes, used_bytes);
}
END_TEST

START_TEST(a_product_that_does_not_fit_now_says_what_it_needs)
{
    spx_client *client = rig_client(RING);
    spx_object *column = ones(client, 1000, 1), *row = ones(client, 1, 1000);

    leave_room(6 * MIB);
    OK(spx_spgemm(&(spx_object *){0}, column, row, NULL, NULL));
    FAILS(spx_client_wait(client), SPX_ERR_QUOTA, "1000000 entries of C take 8000000 bytes");
}
END_TEST

/* Stopping ***********************************************************************************************/

static void expect_quick_stop(spx_client *client, spx_object *a, spx_object *b, spx_object *structure,
                              int64_t limit_ms)
{
    spx_client *watcher = rig_client(RING);
    const uint64_t used_bytes = device_of(watcher).used_bytes;
    spx_future product;

    OK(spx_spgemm(&(spx_object *){0}, a, b, &(spx_product){.structure = structure}, &product));
    EVENTUALLY(device_of(watcher).used_bytes > used_bytes, "the product does not start");
    usleep(50000);

    const int64_t start_ns = clock_ns();
    OK(spx_future_cancel(client, product));
    FAILS(spx_future_wait(client, product, -1), SPX_ERR_CANCELLED, "cancelled");
    expect_prompt(start_ns, limit_ms);
    ck_assert_uint_eq(device_of(watcher).used_bytes, used_bytes);
    expect_service(client);
}

/* Each pass over the products takes many times the limit. */
START_TEST(a_product_stops_midway_when_cancelled)
{
    const bool is_gpu = strcmp(rig.backend, "cuda") == 0;
    const int64_t n = is_gpu ? 12288 : 3072;
    spx_client *client = rig_client(RING);
    spx_object *a = ones(client, n, n);

    expect_quick_stop(client, a, a, _i ? a : NULL, is_gpu ? 600 : 3000);
}
END_TEST

/* A GPU goes through the long row once for each of thousands of windows of columns. */
START_TEST(a_product_stops_within_a_row)
{
    struct product p =
        product_create((struct factor[]){{100, 100000, 1, 100000, 100000}, {100000, 2000000000, 1, 20000}});

    expect_quick_stop(p.client, p.a, p.b, NULL, 600);
    product_destroy(&p);
}
END_TEST

void add_spgemm_cases(void)
{
    static const char *const quota[] = {"--user-memory-limit", "64M", NULL};
    const char *lack =
        strcmp(rig.backend, "cpu") == 0 ? "the CPU's SpGEMM does not adapt to the quota" : NULL;

    begin_case("spgemm", roomy_options);
    ADD_FOR_EACH(every_way_to_a_product_gives_the_same_bits, SPX_COUNT_OF(pairs));

    begin_case("spgemm-cancelled", roomy_options);
    ADD_FOR_EACH(a_product_stops_midway_when_cancelled, 2);
    add_test(a_product_stops_within_a_row, 1, lack ? "the CPU is soon done with it" : NULL);

    begin_case("spgemm-quota", quota);
    ADD_FOR_EACH(scratch_is_at_most_the_inputs_and_the_result, SPX_COUNT_OF(pairs));
    add_test(scratch_shrinks_to_fit_the_quota, SPX_COUNT_OF(pairs), lack);
    add_test(a_structure_needs_room_only_for_its_values, SPX_COUNT_OF(pairs), lack);
    add_test(optional_scratch_drops_no_plan, 1, lack);
    ADD(a_product_that_can_never_fit_is_refused_quickly);
    add_test(a_product_that_does_not_fit_now_says_what_it_needs, 1, lack);
}
