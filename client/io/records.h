/* The body of every text format: one record a line, of indices and then values, parsed in parallel. */
#pragma once

#include "client/io/number.h"
#include "client/io/text.h"

struct record_rules {
    int indices; /* 0, 1 or 2 */
    int base;
    int64_t extent[2];
    const char *index_advice; /* appended to a message about an index */
    int values;               /* with none, a record gets the value 1 */
    bool complex_values;      /* each value is two numbers */
    spx_dtype dtype;
    struct number_rules number;
    char separator; /* ' ' for any run of blanks */
    int64_t limit;  /* of records */
    int columns;    /* if not 0, a line has this many, and a record takes those in `picked` */
    int picked[3];  /* the columns of two indices and a value */
};

struct records {
    int64_t count, capacity;
    int32_t *index[2]; /* zero-based */
    char *values;
};

/* Sets `dtype` and `number` from the options, once `complex_values` is set. */
spx_status record_rules_set_type(struct record_rules *rules, const struct spx_read_options *options);

/* Parses the rest of `text` into zeroed `records`, whose memory grows with the text that has arrived. */
spx_status records_read(struct text *text, const struct record_rules *rules, struct records *records);

/* Makes room for `capacity` records. */
spx_status records_reserve(struct records *records, const struct record_rules *rules, int64_t capacity);

/* Moves records of two indices into a COO matrix. */
struct spx_data records_to_sparse(struct records *records, spx_dtype dtype, int64_t rows, int64_t cols);

/* Moves records without indices into a dense array. */
struct spx_data records_to_dense(struct records *records, spx_meta meta);

void records_fini(struct records *records);
