/* Scratch files, and pictures of small matrices. */
#include "tests/io/scratch.h"

#include "client/io/real.h"

#include <archive.h>
#include <archive_entry.h>
#include <ftw.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static char folder[PATH_MAX];

void scratch_enter(void)
{
    snprintf(folder, sizeof folder, "%s/spx-io-XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
    ck_assert(mkdtemp(folder) && chdir(folder) == 0);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

void scratch_leave(void)
{
    ck_assert(chdir("/") == 0 && nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS) == 0);
}

void put_bytes(const char *path, const void *data, size_t bytes)
{
    FILE *file = fopen(path, "wb");

    ck_assert(file && fwrite(data, 1, bytes, file) == bytes && fclose(file) == 0);
}

void put_text(const char *path, const char *text)
{
    put_bytes(path, text, strlen(text));
}

char *get_bytes(const char *path, size_t *bytes)
{
    struct stat status = {0};
    FILE *file = fopen(path, "rb");

    ck_assert_msg(file && fstat(fileno(file), &status) == 0, "cannot open %s", path);
    char *data = calloc((size_t)status.st_size + 1, 1);
    const size_t got = fread(data, 1, (size_t)status.st_size, file);

    fclose(file);
    if (bytes)
        *bytes = got;
    return data;
}

static bool has_position(const spx_sparse *a, int64_t k, int axis, int64_t position)
{
    const void *index = axis == 0 ? a->row_index : a->col_index;

    if (a->format != (axis == 0 ? SPX_CSR : SPX_CSC))
        return integer_load(a->index_dtype, index, k) - a->base == position;
    return integer_load(a->index_dtype, index, position) - a->base <= k &&
           k < integer_load(a->index_dtype, index, position + 1) - a->base;
}

static double element(const struct spx_data *data, int64_t row, int64_t col, int part)
{
    const spx_sparse *a = &data->sparse;
    const spx_dense *d = &data->dense;
    double sum = 0;

    if (data->kind == SPX_DENSE) {
        const int64_t k = d->ndim < 2                 ? row
                          : d->order == SPX_ROW_MAJOR ? row * d->shape[1] + col
                                                      : col * d->shape[0] + row;

        return sum + real_load(dtype_real(d->dtype), d->data, k * reals_in(d->dtype) + part);
    }
    for (int64_t k = 0; k < a->count; k++)
        if (has_position(a, k, 0, row) && has_position(a, k, 1, col))
            sum += real_load(dtype_real(a->dtype), a->values, k * reals_in(a->dtype) + part);
    return sum;
}

const char *picture_of(const struct spx_data *data)
{
    static char picture[1024];
    const bool sparse = data->kind == SPX_SPARSE, matrix = sparse || data->dense.ndim == 2;
    const spx_dtype dtype = sparse ? data->sparse.dtype : data->dense.dtype;
    const int64_t rows = sparse ? data->sparse.rows : data->dense.ndim > 0 ? data->dense.shape[0] : 1;
    const int64_t cols = sparse ? data->sparse.cols : matrix ? data->dense.shape[1] : 1;
    FILE *out = fmemopen(picture, sizeof picture, "w");

    fprintf(out, "%s %s %" PRId64, sparse ? "sparse" : "dense", spx_dtype_name(dtype), rows);
    fprintf(out, matrix ? "x%" PRId64 ":" : ":", cols);
    for (int64_t k = 0; k < rows * cols; k++) {
        fprintf(out, "%s %.17g", k > 0 && k % cols == 0 ? ";" : "", element(data, k / cols, k % cols, 0));
        if (dtype_is_complex(dtype) && element(data, k / cols, k % cols, 1) != 0)
            fprintf(out, "%+.17gi", element(data, k / cols, k % cols, 1));
    }
    fclose(out);
    return picture;
}

void expect_file(const char *path, const struct spx_read_options *options, const char *expected)
{
    struct spx_data data = {0};

    if (spx_data_read(path, options, &data, NULL) == SPX_OK)
        ck_assert_str_eq(picture_of(&data), expected);
    else
        ck_assert_msg(*expected == '!' && strstr(spx_error_message(), expected + 1), "'%s', not '%s'",
                      spx_error_message(), expected);
    spx_data_fini(&data);
}

void expect_text(const char *path, const struct text_case *text_case)
{
    put_text(path, text_case->text);
    expect_file(path, &text_case->options, text_case->expected);
}

static void add_member(struct archive *archive, const char *name, const char *from)
{
    struct archive_entry *entry = archive_entry_new();
    size_t bytes = 0;
    char *data = get_bytes(from, &bytes);

    archive_entry_set_pathname(entry, name);
    archive_entry_set_mode(entry, AE_IFREG | 0644);
    archive_entry_set_size(entry, (la_int64_t)bytes);
    ck_assert_int_eq(archive_write_header(archive, entry), ARCHIVE_OK);
    ck_assert_int_eq(archive_write_data(archive, data, bytes), bytes);
    archive_entry_free(entry);
    free(data);
}

void put_archive(const char *path, const char *format, const char *filter, const char *const *members)
{
    struct archive *archive = archive_write_new();

    ck_assert_int_eq(archive_write_set_format_by_name(archive, format), ARCHIVE_OK);
    if (filter)
        ck_assert_int_eq(archive_write_add_filter_by_name(archive, filter), ARCHIVE_OK);
    ck_assert_int_eq(archive_write_open_filename(archive, path), ARCHIVE_OK);
    for (; *members; members += 2)
        add_member(archive, members[0], members[1]);
    ck_assert_int_eq(archive_write_free(archive), ARCHIVE_OK);
}
