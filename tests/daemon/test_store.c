/* The state folder, across restarts, crashes, damage and releases. */
#include "tests/daemon/samples.h"
#include "tests/daemon/wire.h"

#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

/* Counts the files that match, and gives the first one's path. */
static size_t find_files(const char *folder, const char *pattern, char first[PATH_MAX])
{
    glob_t found = {0};

    snprintf(first, PATH_MAX, "%s/%s", folder, pattern);
    const size_t count = glob(first, 0, NULL, &found) == 0 ? found.gl_pathc : 0;
    if (count > 0)
        snprintf(first, PATH_MAX, "%s", found.gl_pathv[0]);
    globfree(&found);
    return count;
}

static size_t count_files(const char *pattern)
{
    return find_files(rig.daemon.folder, pattern, (char[PATH_MAX]){0});
}

static void crash(void)
{
    kill(rig.pid, SIGKILL);
    test_daemon_signal(&rig.daemon, 0);
}

static void stop_and_keep_folder(spx_client *client)
{
    OK(spx_client_stop_daemon(client));
    ck_assert_int_eq(test_daemon_signal(&rig.daemon, 0), 0);
}

START_TEST(durable_names_survive_a_restart)
{
    rig_start(NULL);
    spx_client *client = rig_client(RING);

    publish_sample(client, "a", MEDIUM(1), (spx_publishing){SPX_SHARE_GROUP});
    OK(spx_publish(sample_vector(client, 600000, 2), "x", NULL));
    OK(spx_publish(sample_vector(client, 0, 0), "empty", NULL));
    publish_sample(client, "removed", SMALL(3), (spx_publishing){0});
    OK(spx_remove(client, "removed"));
    publish_sample(client, "volatile", SMALL(4), (spx_publishing){0});
    publish_sample(client, "volatile", SMALL(5), (spx_publishing){.is_volatile = true});
    const spx_listing before = listing_of(client, "a");

    stop_and_keep_folder(client);
    rig_start(NULL);
    client = rig_client(RING);
    const spx_listing after = listing_of(client, "a");
    ck_assert(after.version == before.version && after.sharing == SPX_SHARE_GROUP && !after.resident);
    ck_assert_uint_eq(count_names(client), 3);
    expect_matrix(client, opened(client, "a"), MEDIUM(1));
    expect_vector(opened(client, "x"), 2);
    expect_vector(opened(client, "empty"), 0);
}
END_TEST

/* Leaves the daemon frozen with a draft of a replacement for `name` on disk. */
static void freeze_during_put(spx_client *client, const char *name)
{
    struct wire *wire = wire_open(RING);

    OK(ASK(wire, "'upload', [1], {'shape': [4000000]}"));
    for (int attempt = 0; attempt < 20; attempt++) {
        publish_sample(client, name, SMALL(2), (spx_publishing){0});
        wire_request(wire, "'publish', [1], {'name': '%s'}", name);
        ck_assert(wire_send(wire));
        while (count_files("*-draft") == 0 && listing_of(client, name).meta.kind == SPX_SPARSE)
            continue;
        rig_freeze();
        if (count_files("*-draft") > 0)
            return;
        rig_thaw();
        OK(wire_reply(wire));
    }
    ck_abort_msg("no put was caught midway");
}

START_TEST(a_crash_keeps_what_was_acknowledged_and_only_that)
{
    rig_start(NULL);
    publish_sample(rig_client(RING), "acknowledged", MEDIUM(1), (spx_publishing){0});
    freeze_during_put(rig_client(RING), "replaced");
    crash();

    rig_start(NULL);
    spx_client *client = rig_client(RING);
    ck_assert_uint_eq(count_files("*-draft"), 0);
    expect_matrix(client, opened(client, "acknowledged"), MEDIUM(1));
    expect_matrix(client, opened(client, "replaced"), SMALL(2));
}
END_TEST

/* Publishes, and opens the file that this made: the only one, since earlier ones were hidden. */
static int publish_and_hide(spx_client *client, const char *name)
{
    char path[PATH_MAX], hidden[PATH_MAX + 1];

    publish_sample(client, name, SMALL(1), (spx_publishing){0});
    ck_assert_uint_eq(find_files(rig.daemon.folder, "*.spx", path), 1);
    snprintf(hidden, sizeof hidden, "%s~", path);
    ck_assert_int_eq(rename(path, hidden), 0);
    return open(hidden, O_RDWR | O_CLOEXEC);
}

static void reveal_files(void)
{
    for (char hidden[PATH_MAX], path[PATH_MAX]; find_files(rig.daemon.folder, "*.spx~", hidden) > 0;) {
        snprintf(path, sizeof path, "%.*s", (int)strlen(hidden) - 1, hidden);
        ck_assert_int_eq(rename(hidden, path), 0);
    }
}

static void flip_bit(int file, off_t offset)
{
    char byte;

    ck_assert_int_eq(pread(file, &byte, 1, offset), 1);
    byte ^= 0x40;
    ck_assert_int_eq(pwrite(file, &byte, 1, offset), 1);
}

START_TEST(a_damaged_file_is_never_served)
{
    static const char *const broken[] = {"offsets", "columns", "values", "cut"};

    rig_start(NULL);
    spx_client *client = rig_client(RING);
    flip_bit(publish_and_hide(client, "header"), 41);
    flip_bit(publish_and_hide(client, "offsets"), 1003);
    flip_bit(publish_and_hide(client, "columns"), 10003);
    flip_bit(publish_and_hide(client, "values"), 60000);
    ck_assert_int_eq(ftruncate(publish_and_hide(client, "cut"), 60000), 0);
    ck_assert_int_eq(ftruncate(publish_and_hide(client, "emptied"), 0), 0);
    publish_and_hide(client, "whole");
    stop_and_keep_folder(client);
    reveal_files();

    rig_start(NULL);
    client = rig_client(RING);
    FAILS(spx_open(client, &(spx_object *){0}, "header"), SPX_ERR_NOT_FOUND, "");
    FAILS(spx_open(client, &(spx_object *){0}, "emptied"), SPX_ERR_NOT_FOUND, "");
    for (size_t i = 0; i < SPX_COUNT_OF(broken); i++) {
        OK(spx_spmv(&(spx_object *){0}, opened(client, broken[i]), sample_vector(client, 1000, 1), NULL,
                    NULL));
        FAILS(spx_client_wait(client), SPX_ERR_FORMAT, broken[i]);
    }
    expect_matrix(client, opened(client, "whole"), SMALL(1));
    publish_sample(client, "values", SMALL(2), (spx_publishing){0});
    expect_matrix(client, opened(client, "values"), SMALL(2));
}
END_TEST

static void copy_to_state_folder(const char *path)
{
    char copy[PATH_MAX];

    snprintf(copy, sizeof copy, "%s%s", rig.daemon.folder, strrchr(path, '/'));
    const int from = open(path, O_RDONLY | O_CLOEXEC), to = creat(copy, 0600);
    ck_assert_int_gt(sendfile(to, from, NULL, MIB), 0);
    close(from);
    close(to);
}

static void make_state_folder_from(const char *fixture)
{
    char pattern[PATH_MAX];
    glob_t found;

    snprintf(rig.daemon.folder, sizeof rig.daemon.folder, "/tmp/spx-test-XXXXXX");
    ck_assert_ptr_nonnull(mkdtemp(rig.daemon.folder));
    snprintf(rig.daemon.socket, sizeof rig.daemon.socket, "%s/socket", rig.daemon.folder);
    snprintf(pattern, sizeof pattern, "%s/*.spx", fixture ? fixture : "$SPX_STORE_FIXTURE");
    REQUIRE(glob(pattern, 0, NULL, &found) == 0, "nothing matches %s", pattern);
    for (size_t i = 0; i < found.gl_pathc; i++)
        copy_to_state_folder(found.gl_pathv[i]);
    globfree(&found);
}

/* The fixture stands for users' stored data, so it is never written afresh. Root shares it with everyone. */
START_TEST(format_version_1_still_opens)
{
    static const float dense[] = {1, 2, 3, 4, 5, 6.5F};
    spx_sparse host = {.format = SPX_CSR, .index_dtype = SPX_I32};
    float found[6];

    make_state_folder_from(getenv("SPX_STORE_FIXTURE"));
    rig_start(NULL);
    spx_client *client = rig_client(RING);
    spx_object *x = opened(client, "dense");

    ck_assert(meta_equal(spx_object_meta(x), &(spx_meta){SPX_DENSE, SPX_F32, SPX_COL_MAJOR, 2, {2, 3}}));
    OK(spx_dense_download(x, found, sizeof found));
    ck_assert_mem_eq(found, dense, sizeof dense);

    OK(spx_sparse_download(opened(client, "sparse"), &host));
    ck_assert(host.dtype == SPX_F64 && host.rows == 3 && host.cols == 4 && host.count == 4);
    ck_assert_mem_eq(host.row_index, ((int32_t[]){0, 2, 2, 4}), 16);
    ck_assert_mem_eq(host.col_index, ((int32_t[]){0, 3, 1, 2}), 16);
    ck_assert_mem_eq(host.values, ((double[]){1.5, -2, 3, 0.25}), 32);
    spx_sparse_fini(&host);
}
END_TEST

void add_store_cases(void)
{
    begin_case("store", NULL);
    ADD(durable_names_survive_a_restart);
    ADD(a_crash_keeps_what_was_acknowledged_and_only_that);
    ADD(a_damaged_file_is_never_served);
    ADD(format_version_1_still_opens);
}
