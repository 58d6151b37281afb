/* Compression, archives, damage to them, and standard input. */
#include "tests/io/scratch.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define TEXT REAL "2 2 2\n1 1 1\n2 1 2.5\n"
#define SMALL "sparse f64 2x2: 1 0; 2.5 0"

static const char *const packed[] = {"a.mtx.gz", "a.mtx.bz2", "a.mtx.xz", "a.mtx.zst",
                                     "a.npz",    "a.tar.gz",  "a.tar.xz"};

static char *put_packed(const char *path, size_t *bytes)
{
    struct spx_data data;

    put_text("a.mtx", TEXT);
    ASSERT_OK(spx_data_read("a.mtx", NULL, &data, NULL));
    if (strstr(path, ".tar"))
        put_archive(path, "ustar", strstr(path, ".gz") ? "gzip" : "xz",
                    (const char *[]){"a/a.mtx", "a.mtx", NULL});
    else
        ASSERT_OK(spx_data_write(path, &data, NULL));
    spx_data_fini(&data);
    expect_file(path, NULL, SMALL);
    return get_bytes(path, bytes);
}

START_TEST(refuses_every_truncation)
{
    size_t bytes = 0;
    char *whole = put_packed(packed[_i], &bytes);

    for (size_t kept = 0; kept < bytes; kept++) {
        put_bytes(packed[_i], whole, kept);
        expect_file(packed[_i], NULL, "!");
    }
    free(whole);
}

/* Some bytes, such as time stamps, do not matter. libarchive writes zstd without a checksum. */
START_TEST(never_misreads_a_flipped_bit)
{
    size_t bytes = 0;
    char *whole = put_packed(packed[_i], &bytes);

    for (size_t at = 0; at < bytes; at++) {
        struct spx_data data = {0};

        whole[at] ^= 1;
        put_bytes(packed[_i], whole, bytes);
        if (spx_data_read(packed[_i], NULL, &data, NULL) == SPX_OK && !strstr(packed[_i], ".zst"))
            ck_assert_str_eq(picture_of(&data), SMALL);
        spx_data_fini(&data);
        whole[at] ^= 1;
    }
    free(whole);
}

START_TEST(verifies_the_gzip_checksum)
{
    size_t bytes = 0;
    char *whole = put_packed(_i == 0 ? "a.mtx.gz" : "a.tar.gz", &bytes);

    whole[bytes - 8] ^= 1;
    put_bytes("damaged", whole, bytes);
    expect_file("damaged", NULL, "!truncated or corrupt");
    free(whole);
}

START_TEST(reads_a_pipe)
{
    size_t bytes = 0;
    char *whole = put_packed(packed[_i], &bytes);
    int ends[2];

    ck_assert(pipe(ends) == 0 && dup2(ends[0], STDIN_FILENO) == STDIN_FILENO);
    ck_assert(write(ends[1], whole, bytes) == (ssize_t)bytes && close(ends[1]) == 0);
    expect_file(_i % 2 ? "-" : "/dev/stdin", NULL, SMALL);
    free(whole);
}

static const struct {
    const char *members[9], *expected;
} archives[] = {
    {{"m/m_b.mtx", "other", "m/m_Aux.mtx", "other", "m/m.mtx", "main", "m/m_coord.mtx", "other"}, SMALL},
    {{"./lp_b/lp_b_b.mtx", "other", "./lp_b/._lp_b.mtx", "other", "./lp_b/lp_b.mtx", "main"}, SMALL},
    {{"README.txt", "other", "m_b.mtx", "other", "m.mtx", "main"}, SMALL},
    {{"a.mtx", "main", "b.mtx", "main"}, "!b.mtx is a second matrix"},
    {{"m/m_b.mtx", "main"}, "!no main .mtx file"},
    {{"m/m.mtx", "other"}, "!archive: m/m.mtx: line 1:"},
};

START_TEST(picks_the_main_matrix)
{
    put_text("main", TEXT);
    put_text("other", "something else\n");
    put_archive("archive", "ustar", "gzip", archives[_i].members);
    expect_file("archive", NULL, archives[_i].expected);
    put_archive("archive", "zip", NULL, archives[_i].members);
    expect_file("archive", NULL, archives[_i].expected);
}

START_TEST(names_what_cannot_be_read)
{
    expect_file("absent.mtx", NULL, "!absent.mtx: cannot open: No such file");
    expect_file(".", NULL, "!Is a directory");
    expect_text("text.npy", &(struct text_case){"1\n", "!not NumPy's"});
}

TCase *container_cases(void)
{
    TCase *cases = tcase_create("containers");

    ADD_TABLE(cases, refuses_every_truncation, packed);
    ADD_TABLE(cases, never_misreads_a_flipped_bit, packed);
    ADD_TABLE(cases, reads_a_pipe, packed);
    ADD_TABLE(cases, picks_the_main_matrix, archives);
    tcase_add_loop_test(cases, verifies_the_gzip_checksum, 0, 2);
    tcase_add_test(cases, names_what_cannot_be_read);
    return cases;
}
