/* Scratch files, and what they read as. */
#pragma once

#include "client/io/io.h"
#include "protocol/meta.h"

#include <check.h>

#define MM "%%MatrixMarket matrix "
#define REAL MM "coordinate real general\n"
#define AS(type)                                                                                             \
    {                                                                                                        \
        .has_dtype = true, .dtype = (type)                                                                   \
    }
#define ADD_TABLE(cases, test, table) tcase_add_loop_test(cases, test, 0, SPX_COUNT_OF(table))
#define ASSERT_OK(call) ck_assert_msg((call) == SPX_OK, "%s", spx_error_message())

/* `expected` is a picture such as "sparse f64 2x2: 1 0; 0 2+3i", or '!' and part of the message. */
struct text_case {
    const char *text, *expected;
    struct spx_read_options options;
};

void scratch_enter(void);
void scratch_leave(void);

void put_bytes(const char *path, const void *data, size_t bytes);
void put_text(const char *path, const char *text);

/* The contents and a closing zero; the caller frees them. */
char *get_bytes(const char *path, size_t *bytes);

/* Lasts until the next call. Takes dense data, COO, CSR and CSC. */
const char *picture_of(const struct spx_data *data);

void expect_file(const char *path, const struct spx_read_options *options, const char *expected);
void expect_text(const char *path, const struct text_case *text_case);

/* Writes an archive, in a format and with a filter that libarchive names, from pairs of a member's name and
 * the file that holds its contents. */
void put_archive(const char *path, const char *format, const char *filter, const char *const *members);

TCase *container_cases(void);
TCase *corpus_cases(void);
TCase *mtx_cases(void);
TCase *number_cases(void);
TCase *numpy_cases(void);
TCase *output_cases(void);
TCase *table_cases(void);
