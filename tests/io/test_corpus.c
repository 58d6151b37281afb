/* The public files under $SPX_CORPUS: format/ against a table of outcomes, real/ against its own index. */
#include "tests/io/scratch.h"

#include <fnmatch.h>
#include <glob.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EYE "sparse f64 3x3: 1 0 0; 0 1 0; 0 0 1"
#define SYMMETRIC "sparse f64 3x3: 0 0 10; 0 0 20; 10 20 "

static char corpus[PATH_MAX];

/* The first pattern that matches a file's name counts. */
static const struct {
    const char *pattern, *expected;
} outcomes[] = {
    {"2col_array*", "dense f64 3x2: 10 20; 11 21; 12 22"},
    {"array_hermitian*", "dense c128 3x3: 1 22-1i 33-1i; 22+1i 2 44-1i; 33+1i 44+1i 3"},
    {"array_skew*", "dense f64 3x3: 0 -22 -33; 22 0 -44; 33 44 0"},
    {"array_symmetric*", "dense f64 3x3: 1 22 33; 22 2 44; 33 44 3"},
    {"coordinate_hermitian_real*", SYMMETRIC "30"},
    {"coordinate_hermitian*", "sparse c128 3x3: 0 0 10-1i; 0 0 20-2i; 10+1i 20+2i 30"},
    {"coordinate_pattern*", "sparse f64 3x3: 0 0 1; 0 0 1; 1 1 0"},
    {"coordinate_skew*", "sparse f64 3x3: 0 0 -10; 0 0 -20; 10 20 0"},
    {"coordinate_symmetric*_dup.mtx", SYMMETRIC "60"},
    {"coordinate_symmetric*", SYMMETRIC "30"},
    {"eye3_complex*", "sparse c128 3x3: 1 0 0; 0 1 0; 0 0 1"},
    {"*eye3*", EYE},
    {"matrix_coordinate_real_general*", EYE},
    {"kepner*", "sparse f64 7x7: 0 0 0 1 0 0 0; 1 0 0 0 0 0 0; 0 0 0 1 0 1 1; 1 0 0 0 0 0 1; 0 1 0 0 0 0 1; "
                "0 0 1 0 1 0 0; 0 1 0 0 0 0 0"},
    {"matrix_uint64*", "sparse f64 3x1: 1; 1; 2"},
    {"*nist_ex1*", "sparse f64 5x5: 1 0 0 6 0; 0 10.5 0 0 0; 0 0 0.014999999999999999 0 0; 0 250.5 0 -280 "
                   "33.32; 0 0 0 0 12"},
    {"permissive_lines*", "sparse f64 1x1: 1"},
    {"row_3by4*", "sparse f64 3x4: 1 2 3 4; 0 0 0 0; 0 0 0 0"},
    {"vector_array*", "dense f64 4: 101; 202; 0; 404"},
    {"vector_coordinate*", "sparse f64 4x1: 101; 202; 0; 404"},
    {"overflow_value_gt_int32*", "sparse f64 3x3: 0 0 0; 0 8589934592 0; 0 0 0"},
    {"invalid_bad_value.mtx", "!line 3: 'not_a_double'"},
    {"invalid_bad_value_2*", "!line 5: 'foooooo'"},
    {"invalid_bad_*", "!banner"},
    {"invalid_dimensions*", "!line 3: the number of"},
    {"invalid_indices*_[135].mtx", "!line 5: row index"},
    {"invalid_indices*_[246].mtx", "!line 6: column index"},
    {"invalid_matrix_coord_too_long*", "!line 7: too many entries"},
    {"invalid_symmetry_vector*", "!line 1: a vector cannot be symmetric"},
    {"invalid_truncated_header_1*", "!line 2: the file ends before"},
    {"invalid_truncated_header_2*", "!line 1: the banner ends"},
    {"invalid_truncated_line_*", "!line 5: too few numbers"},
    {"invalid_truncated_lines*", "!line 4: too few entries"},
    {"longdouble*", "!line 4: 1E310 is too large"},
    {"overflow_dim*", "!line 2: 19223372036854775808 rows are too many"},
    {"overflow_index*", "!line 6: row index"},
    {"overflow_value_gt_int64*", "!line 6: the integer 19223372036854775808 is past 64 bits"},
    {"overflow_value*", "!is too large for f64"},
};

static const char *in_corpus(const char *folder, const char *name, const char *extension)
{
    static char path[2 * PATH_MAX];

    snprintf(path, sizeof path, "%s/%s/%s%s", corpus, folder, name, extension);
    return path;
}

static const char *outcome_of(const char *name)
{
    for (size_t i = 0; i < SPX_COUNT_OF(outcomes); i++)
        if (fnmatch(outcomes[i].pattern, name, 0) == 0)
            return outcomes[i].expected;
    ck_abort_msg("%s has no expected outcome", name);
    return "";
}

START_TEST(format_files_have_their_outcomes)
{
    glob_t found;

    ck_assert_int_eq(glob(in_corpus("format", "*", ".mtx*"), 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++)
        expect_file(found.gl_pathv[i], NULL, outcome_of(strrchr(found.gl_pathv[i], '/') + 1));
    globfree(&found);
}

static void expect_round_trip(const struct spx_data *data)
{
    const spx_sparse *a = &data->sparse;
    const size_t count = (size_t)a->count;
    struct spx_data back;

    ASSERT_OK(spx_data_write("copy.mtx", data, NULL));
    ASSERT_OK(spx_data_read("copy.mtx", NULL, &back, NULL));
    ck_assert(back.sparse.count == a->count && back.sparse.dtype == a->dtype);
    ck_assert(memcmp(back.sparse.row_index, a->row_index, count * sizeof(int32_t)) == 0);
    ck_assert(memcmp(back.sparse.col_index, a->col_index, count * sizeof(int32_t)) == 0);
    ck_assert(memcmp(back.sparse.values, a->values, count * spx_dtype_size(a->dtype)) == 0);
    spx_data_fini(&back);
}

/* A line of the index starts with the name, rows, columns, entries, field and symmetry. */
static void expect_as_indexed(const char *line)
{
    char name[100], found[300];
    struct spx_data data;
    struct spx_file_info info;

    ck_assert_int_eq(sscanf(line, "%99s", name), 1);
    ASSERT_OK(spx_data_read(in_corpus("real", name, ".mtx.gz"), NULL, &data, &info));
    snprintf(found, sizeof found, "%s\t%" PRId64 "\t%" PRId64 "\t%" PRId64 "\t%s\t%s\t", name,
             data.sparse.rows, data.sparse.cols, data.sparse.count, info.field, info.symmetry);
    ck_assert_msg(strncmp(line, found, strlen(found)) == 0, "found %s", found);
    expect_round_trip(&data);
    spx_data_fini(&data);
}

START_TEST(real_matrices_match_their_index)
{
    char *index = get_bytes(in_corpus("real", "INDEX", ".tsv"), NULL), *rest = NULL;
    int matrices = 0;

    strtok_r(index, "\n", &rest);
    for (const char *line; (line = strtok_r(NULL, "\n", &rest)); matrices++)
        expect_as_indexed(line);
    ck_assert_int_gt(matrices, 0);
    free(index);
}

TCase *corpus_cases(void)
{
    TCase *cases = tcase_create("corpus");
    const char *folder = getenv("SPX_CORPUS");

    if (!folder || !*folder) {
        fputs("SPX_CORPUS is not set: the corpus cases were skipped\n", stderr);
        return cases;
    }
    /* The tests run in another folder. A path that does not resolve makes them fail. */
    if (!realpath(folder, corpus))
        perror(folder);
    tcase_add_test(cases, format_files_have_their_outcomes);
    tcase_add_test(cases, real_matrices_match_their_index);
    return cases;
}
