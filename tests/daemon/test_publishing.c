/* Names, snapshots, and who may open them. A test that runs twice publishes durably, then volatilely. */
#include "tests/daemon/samples.h"

#include <grp.h>

enum { ANNA = 61001, BORIS, CLARA, STAFF = 62001, GUESTS };

START_TEST(a_name_is_put_listed_opened_and_removed)
{
    spx_client *publisher = rig_client(RING), *reader = rig_client(SOCKET);
    const spx_publishing options = {.is_volatile = _i};
    spx_object *missing = NULL;

    publish_sample(publisher, "../größe", SMALL(1), options);
    OK(spx_publish(sample_vector(publisher, 50, 2), "x", &options));
    rig_disconnect(publisher);

    const spx_listing listing = listing_of(reader, "../größe");
    ck_assert(listing.meta.kind == SPX_SPARSE && listing.meta.shape[1] == 1000 && listing.nnz == 5000);
    ck_assert(listing.owner == geteuid() && listing.is_volatile == _i && listing.resident);
    ck_assert_uint_eq(listing_of(reader, "x").size_bytes, 400);
    ck_assert_uint_eq(count_names(reader), 2);
    expect_matrix(reader, opened(reader, "../größe"), SMALL(1));
    expect_vector(opened(reader, "x"), 2);

    OK(spx_remove(reader, "x"));
    FAILS(spx_open(reader, &missing, "x"), SPX_ERR_NOT_FOUND, "nothing is named \"x\"");
    FAILS(spx_remove(reader, "x"), SPX_ERR_NOT_FOUND, "\"x\"");
    ck_assert_uint_eq(count_names(reader), 1);
}
END_TEST

START_TEST(bad_names_are_refused)
{
    spx_client *client = rig_client(RING);
    spx_object *x = sample_vector(client, 5, 1);
    char long_name[300] = "";

    FAILS(spx_publish(x, "", NULL), SPX_ERR_INVALID, "1 to 240 bytes");
    FAILS(spx_publish(x, memset(long_name, 'n', 241), NULL), SPX_ERR_INVALID, "1 to 240 bytes");
    FAILS(spx_publish(x, memset(long_name, 'n', 299), NULL), SPX_ERR_INVALID, "too long");
    FAILS(spx_publish(x, "two\nlines", NULL), SPX_ERR_INVALID, "two?lines");
    FAILS(spx_publish(x, "1000/x", NULL), SPX_ERR_DENIED, "another user's");
    ck_assert_uint_eq(count_names(client), 0);
    expect_vector(x, 1);
}
END_TEST

START_TEST(opening_costs_no_device_memory)
{
    spx_client *publisher = rig_client(RING);

    OK(spx_publish(sample_vector(publisher, 100000, 1), "x", &(spx_publishing){.is_volatile = _i}));
    const uint64_t used = device_of(publisher).used_bytes;
    ck_assert_uint_lt(used, 2 * 800000);
    for (int c = 0; c < 4; c++)
        expect_vector(opened(rig_client(RING), "x"), 1);
    ck_assert_uint_eq(device_of(publisher).used_bytes, used);
}
END_TEST

START_TEST(holders_keep_their_snapshot)
{
    spx_client *publisher = rig_client(RING), *holder = rig_client(RING);

    publish_sample(publisher, "a", SMALL(1), (spx_publishing){.is_volatile = _i});
    const uint64_t version = listing_of(holder, "a").version;
    spx_object *first = opened(holder, "a");

    publish_sample(publisher, "a", MEDIUM(2), (spx_publishing){.is_volatile = !_i});
    ck_assert_uint_gt(listing_of(holder, "a").version, version);
    spx_object *second = opened(holder, "a");

    OK(spx_remove(publisher, "a"));
    rig_disconnect(publisher);
    expect_matrix(holder, first, SMALL(1));
    expect_matrix(holder, second, MEDIUM(2));
}
END_TEST

START_TEST(nobody_can_change_a_snapshot)
{
    spx_client *client = rig_client(RING);
    const spx_publishing options = {.is_volatile = _i};
    const spx_meta meta = meta_vector(SPX_F64, 1000);
    spx_object *x = sample_vector(client, 1000, 1), *shared = NULL;
    void *data;

    OK(spx_dense_create_shared(client, &shared, &meta, &data));
    OK(try_array(client, &shared, meta, 2));
    OK(spx_publish(x, "x", &options));
    OK(spx_publish(shared, "shared", &options));

    spx_object *handle = opened(client, "x");
    memset(data, 0, meta_bytes(&meta));
    OK(try_array(client, &x, meta, 3));
    OK(spx_spmv(&handle, sample_matrix(client, SMALL(4)), handle, NULL, NULL));
    expect_product(handle, SMALL(4), 1);
    expect_vector(opened(client, "x"), 1);
    expect_vector(opened(client, "shared"), 2);
}
END_TEST

enum { VERSIONS = 30, FIRST_ROWS = 2000 };

/* A version's size tells which one it is. */
static struct sample version_of(int64_t rows)
{
    return (struct sample){rows, 4, (unsigned)rows};
}

static void republish(void *is_volatile)
{
    spx_client *client = rig_client(RING);

    for (int v = 1; v <= VERSIONS; v++)
        publish_sample(client, "a", version_of(FIRST_ROWS + v),
                       (spx_publishing){.is_volatile = *(int *)is_volatile});
}

START_TEST(replacement_is_atomic)
{
    spx_client *reader = rig_client(RING);
    spx_object *a = NULL;

    publish_sample(reader, "a", version_of(FIRST_ROWS), (spx_publishing){0});
    const pid_t writer = start_child(republish, &_i);
    for (int64_t rows = FIRST_ROWS; rows < FIRST_ROWS + VERSIONS;) {
        OK(spx_open(reader, &a, "a"));
        REQUIRE(spx_object_meta(a)->shape[0] >= rows, "an older version came back");
        rows = spx_object_meta(a)->shape[0];
        expect_matrix(reader, a, version_of(rows));
    }
    await_child(writer);
}
END_TEST

static spx_client *connect_as(uid_t user, gid_t group)
{
    rig_act_as(user, group);
    spx_client *client = rig_client(RING);
    rig_act_as(0, 0);
    return client;
}

static spx_client *connect_with_second_group(uid_t user, gid_t group, gid_t second)
{
    ck_assert(setgroups(1, &second) == 0 && setegid(group) == 0 && seteuid(user) == 0);
    spx_client *client = rig_client(RING);
    rig_act_as(0, 0);
    return client;
}

/* The names are in the order of spx_sharing, and the client may open those from `first` on. */
static const char *const shared_names[] = {"61001/user", "61001/group", "61001/everyone"};

static void expect_access(spx_client *client, spx_sharing first)
{
    spx_object *a = NULL;

    ck_assert_uint_eq(count_names(client), SPX_COUNT_OF(shared_names) - first);
    for (spx_sharing sharing = 0; sharing < SPX_COUNT_OF(shared_names); sharing++) {
        FAILS(spx_open(client, &a, shared_names[sharing]), sharing < first ? SPX_ERR_NOT_FOUND : SPX_OK, "");
        if (sharing >= first)
            expect_matrix(client, a, SMALL(sharing));
    }
}

START_TEST(names_are_shared_with_a_user_a_group_or_everyone)
{
    spx_client *anna = connect_as(ANNA, STAFF), *clara = connect_as(CLARA, GUESTS);

    for (spx_sharing sharing = 0; sharing < SPX_COUNT_OF(shared_names); sharing++)
        publish_sample(anna, strchr(shared_names[sharing], '/') + 1, SMALL(sharing),
                       (spx_publishing){sharing});
    expect_access(anna, SPX_SHARE_USER);
    expect_access(connect_as(BORIS, STAFF), SPX_SHARE_GROUP);
    expect_access(connect_with_second_group(BORIS, GUESTS, STAFF), SPX_SHARE_GROUP);
    expect_access(clara, SPX_SHARE_EVERYONE);

    FAILS(spx_open(clara, &(spx_object *){0}, "everyone"), SPX_ERR_NOT_FOUND, "shares \"61001/everyone\"");
    FAILS(spx_remove(clara, "everyone"), SPX_ERR_NOT_FOUND, "");
    FAILS(spx_remove(clara, "61001/everyone"), SPX_ERR_DENIED, "");
    for (size_t i = 0; i < SPX_COUNT_OF(shared_names); i++)
        OK(spx_remove(anna, strchr(shared_names[i], '/') + 1));
}
END_TEST

START_TEST(a_users_own_name_comes_before_roots)
{
    spx_client *root = rig_client(RING), *anna = connect_as(ANNA, STAFF);

    publish_sample(root, "a", SMALL(1), (spx_publishing){SPX_SHARE_EVERYONE});
    expect_matrix(anna, opened(anna, "a"), SMALL(1));
    publish_sample(anna, "a", SMALL(2), (spx_publishing){SPX_SHARE_EVERYONE});
    expect_matrix(anna, opened(anna, "a"), SMALL(2));
    expect_matrix(anna, opened(anna, "0/a"), SMALL(1));
    expect_matrix(root, opened(root, "a"), SMALL(1));
    OK(spx_remove(anna, "a"));
    FAILS(spx_client_stop_daemon(anna), SPX_ERR_DENIED, "only root");
}
END_TEST

void add_publishing_cases(void)
{
    begin_case("publishing", roomy_options);
    ADD_FOR_EACH(a_name_is_put_listed_opened_and_removed, 2);
    ADD(bad_names_are_refused);
    ADD_FOR_EACH(opening_costs_no_device_memory, 2);
    ADD_FOR_EACH(holders_keep_their_snapshot, 2);
    ADD_FOR_EACH(nobody_can_change_a_snapshot, 2);
    ADD_FOR_EACH(replacement_is_atomic, 2);
    ADD_AS_ROOT(names_are_shared_with_a_user_a_group_or_everyone);
    ADD_AS_ROOT(a_users_own_name_comes_before_roots);
}
