/* A batch is cut into slices. Counting a slice's lines bounds its records, so every thread parses straight
 * into the final arrays; gaps left by comments are closed afterwards. Meanwhile the calling thread loads the
 * next batch. */
#include "client/io/records.h"

#include "client/io/real.h"
#include "client/pages.h"

#include <inttypes.h>
#include <stdlib.h>
#define SLICE_BYTES (TEXT_BATCH_BYTES / 256)
#define MAX_SLICES (TEXT_BATCH_BYTES / SLICE_BYTES + 1)

struct slice {
    struct span text;
    int64_t first_line, lines;
    int64_t first, count; /* of its records */
    spx_status status;
};

spx_status record_rules_set_type(struct record_rules *rules, const struct spx_read_options *options)
{
    rules->dtype = options->has_dtype ? options->dtype : rules->complex_values ? SPX_C128 : SPX_F64;
    rules->number.dtype = dtype_real(rules->dtype);
    rules->number.exact = rules->number.exact && !options->has_dtype;
    return check_imaginary_kept(rules->complex_values, rules->dtype);
}

static size_t value_bytes(const struct record_rules *rules)
{
    return spx_dtype_size(rules->dtype) * (size_t)SPX_MAX_OF(rules->values, 1);
}

static int fields(const struct record_rules *rules)
{
    return rules->indices + rules->values * (rules->complex_values ? 2 : 1);
}

/* A place in a slice. Every line ends with '\n', which stops every scan. */
struct cursor {
    const char *at, *end;
    const struct record_rules *rules;
    size_t real_bytes;
    char cell_tab; /* '\t' where that ends a cell, else 0 */
};

static inline bool ends_field(const struct cursor *cursor, char c)
{
    return c == cursor->rules->separator || c == '\n' || is_blank(c);
}

static inline void skip_blanks(struct cursor *cursor)
{
    while (is_blank(*cursor->at) && *cursor->at != cursor->cell_tab)
        cursor->at++;
}

/* Whether only empty fields or a comment remain. A lone "" is how a column spells a missing value. */
static inline bool at_line_end(const struct cursor *cursor)
{
    const char *at = cursor->at;

    while (*at != '\n' && (ends_field(cursor, *at) || (*at == '"' && cursor->rules->separator != ' ')))
        at++;
    return *at == '\n' || span_is_comment((struct span){at, cursor->end});
}

static struct span take_word(struct cursor *cursor)
{
    struct span word = {cursor->at, cursor->at};

    if (cursor->rules->separator != ' ')
        word.end = span_past_quotation((struct span){cursor->at, cursor->end});
    while (*word.end != '\n' && *word.end != cursor->rules->separator &&
           !(cursor->rules->separator == ' ' && is_blank(*word.end)))
        word.end++;
    cursor->at = word.end;
    return span_trim(word);
}

static inline void next_field(struct cursor *cursor)
{
    skip_blanks(cursor);
    if (*cursor->at == cursor->rules->separator) {
        cursor->at++;
        skip_blanks(cursor);
    }
}

static int columns(const struct cursor *cursor)
{
    return SPX_MAX_OF(cursor->rules->columns, fields(cursor->rules));
}

static spx_status refuse_short_line(const struct cursor *cursor)
{
    return spx_fail(SPX_ERR_FORMAT, "too few numbers: each line needs %d", columns(cursor));
}

static spx_status parse_odd_index(struct cursor *cursor, int axis, int64_t *index)
{
    const struct record_rules *rules = cursor->rules;
    const char *name = axis == 0 ? "row" : "column";

    if (at_line_end(cursor))
        return refuse_short_line(cursor);
    const struct span word = take_word(cursor);

    if (number_parse_whole(word, index) != SPX_OK)
        return spx_fail(SPX_ERR_FORMAT, "%s index: %s%s", name, spx_error_message(), rules->index_advice);
    if (*index < rules->base || *index >= rules->extent[axis] + rules->base)
        return spx_fail(SPX_ERR_FORMAT, "%s index %.*s is outside %d to %" PRId64 "%s", name,
                        SPAN_SHOWN(word), rules->base, rules->extent[axis] + rules->base - 1,
                        rules->index_advice);
    return SPX_OK;
}

static inline spx_status parse_index(struct cursor *cursor, int axis, int32_t *out)
{
    const struct record_rules *rules = cursor->rules;
    const char *at = cursor->at;
    int64_t index = 0;

    while (is_digit(*at) && index <= INT32_MAX)
        index = index * 10 + (*at++ - '0');
    if (at > cursor->at && ends_field(cursor, *at) &&
        (uint64_t)(index - rules->base) < (uint64_t)rules->extent[axis])
        cursor->at = at;
    else
        SPX_TRY(parse_odd_index(cursor, axis, &index));
    *out = (int32_t)(index - rules->base);
    next_field(cursor);
    return SPX_OK;
}

static inline spx_status parse_real(struct cursor *cursor, void *out)
{
    const struct number_rules *rules = &cursor->rules->number;
    const char *end = number_parse_plain((struct span){cursor->at, cursor->end}, rules, out);

    if (end && ends_field(cursor, *end))
        cursor->at = end;
    else if (at_line_end(cursor))
        return refuse_short_line(cursor);
    else
        SPX_TRY(number_parse(take_word(cursor), rules, out));
    next_field(cursor);
    return SPX_OK;
}

static inline spx_status parse_value(struct cursor *cursor, char *out)
{
    const struct record_rules *rules = cursor->rules;

    if (rules->values == 0)
        real_store(rules->number.dtype, out, 0, 1);
    else
        SPX_TRY(parse_real(cursor, out));
    if (rules->complex_values)
        return parse_real(cursor, out + cursor->real_bytes);
    if (dtype_is_complex(rules->dtype))
        real_store(rules->number.dtype, out, 1, 0);
    return SPX_OK;
}

static spx_status refuse_long_line(struct cursor *cursor)
{
    const struct span word = take_word(cursor);

    return spx_fail(SPX_ERR_FORMAT, "'%.*s' is left over: each line holds %d number%s%s", SPAN_SHOWN(word),
                    columns(cursor), columns(cursor) == 1 ? "" : "s",
                    cursor->rules->separator == ',' ? "; is there a decimal comma?" : "");
}

static spx_status parse_picked(struct cursor *cursor, const struct records *records, int64_t position)
{
    const struct record_rules *rules = cursor->rules;
    char *value = records->values + (size_t)position * value_bytes(rules);

    for (int column = 0; column < rules->columns; column++) {
        const int axis = column == rules->picked[1];

        if (column == rules->picked[axis]) {
            SPX_TRY(parse_index(cursor, axis, &records->index[axis][position]));
        } else if (rules->values > 0 && column == rules->picked[2]) {
            SPX_TRY(parse_value(cursor, value));
        } else if (rules->separator == ' ' && at_line_end(cursor)) {
            return refuse_short_line(cursor); /* blanks do not show which cell is empty */
        } else {
            take_word(cursor);
            next_field(cursor);
        }
    }
    return rules->values > 0 ? SPX_OK : parse_value(cursor, value);
}

static inline spx_status parse_in_order(struct cursor *cursor, const struct records *records,
                                        int64_t position)
{
    const struct record_rules *rules = cursor->rules;
    const int values = SPX_MAX_OF(rules->values, 1);
    const size_t bytes = cursor->real_bytes * (size_t)reals_in(rules->dtype);

    for (int axis = 0; axis < rules->indices; axis++)
        SPX_TRY(parse_index(cursor, axis, &records->index[axis][position]));
    for (int i = 0; i < values; i++)
        SPX_TRY(parse_value(cursor, records->values + (size_t)(position * values + i) * bytes));
    return SPX_OK;
}

static inline spx_status parse_record(struct cursor *cursor, const struct records *records, int64_t position)
{
    SPX_TRY(cursor->rules->columns ? parse_picked(cursor, records, position)
                                   : parse_in_order(cursor, records, position));
    return at_line_end(cursor) ? SPX_OK : refuse_long_line(cursor);
}

static spx_status parse_slice(struct slice *slice, const struct record_rules *rules,
                              const struct records *records, int64_t limit)
{
    struct cursor cursor = {slice->text.at, slice->text.end, rules, spx_dtype_size(rules->number.dtype),
                            rules->separator == '\t' ? '\t' : 0};
    int64_t count = 0;

    for (int64_t line = slice->first_line; cursor.at < cursor.end; line++, cursor.at++) {
        skip_blanks(&cursor);
        if (is_digit(*cursor.at) || !at_line_end(&cursor)) {
            const spx_status status =
                count < limit ? parse_record(&cursor, records, slice->first + count++)
                              : spx_fail(SPX_ERR_FORMAT, "too many entries: the header declares %" PRId64,
                                         rules->limit);

            if (status != SPX_OK)
                return at_line(line, status);
        }
        if (*cursor.at != '\n')
            cursor.at = rawmemchr(cursor.at, '\n');
    }
    slice->count = count;
    return SPX_OK;
}

static int64_t count_lines(struct span text)
{
    enum { RUN = 240 }; /* fits a byte, so that a vector counts one character a lane */
    int64_t lines = 0;

    for (; span_length(text) >= RUN; text.at += RUN) {
        uint8_t in_run = 0;

        for (int i = 0; i < RUN; i++)
            in_run += text.at[i] == '\n';
        lines += in_run;
    }
    for (; text.at < text.end; text.at++)
        lines += *text.at == '\n';
    return lines;
}

static int cut_slices(struct span batch, struct slice *slices)
{
    int count = 0;

    while (batch.at < batch.end) {
        const char *end = rawmemchr(batch.at + SPX_MIN_OF(span_length(batch) - 1, SLICE_BYTES), '\n');

        slices[count++] = (struct slice){.text = {batch.at, end + 1}};
        batch.at = end + 1;
    }
#pragma omp parallel for if (count > 1)
    for (int i = 0; i < count; i++)
        slices[i].lines = count_lines(slices[i].text);
    return count;
}

static void *resize(void *array, int64_t count, size_t element_bytes, bool *failed)
{
    void *resized = with_huge_pages(reallocarray(array, (size_t)SPX_MAX_OF(count, 1), element_bytes));

    *failed = *failed || !resized;
    return resized ? resized : array;
}

spx_status records_reserve(struct records *records, const struct record_rules *rules, int64_t capacity)
{
    bool failed = false;

    records->values = resize(records->values, capacity, value_bytes(rules), &failed);
    for (int axis = 0; axis < rules->indices; axis++)
        records->index[axis] = resize(records->index[axis], capacity, sizeof(int32_t), &failed);
    if (failed)
        return spx_fail(SPX_ERR_NO_MEMORY, "no memory for %" PRId64 " entries", capacity);
    records->capacity = capacity;
    return SPX_OK;
}

/* A number and what follows it take two bytes at least; a broken record is written in part. */
static spx_status place_slices(struct slice *slices, int count, struct text *text,
                               const struct record_rules *rules, struct records *records)
{
    int64_t needed = records->count;

    for (struct slice *slice = slices; slice < slices + count; slice++) {
        slice->first = needed;
        slice->first_line = text->line;
        needed += SPX_MIN_OF(slice->lines, (int64_t)span_length(slice->text) / 2 / fields(rules) + 1);
        text->line += slice->lines;
    }
    if (needed <= records->capacity)
        return SPX_OK;
    return records_reserve(records, rules,
                           SPX_MAX_OF(needed, SPX_MIN_OF(2 * records->capacity, rules->limit)));
}

static spx_status append_slice(struct slice *slice, const struct record_rules *rules, struct records *records)
{
    const int64_t to = records->count, room = rules->limit - to;
    const size_t bytes = value_bytes(rules);

    /* Parsing again finds the slice's first fault, and leaves its message in this thread. */
    if (slice->status != SPX_OK || slice->count > room)
        SPX_TRY(parse_slice(slice, rules, records, room));
    records->count += slice->count;
    if (slice->first == to)
        return SPX_OK;
    for (int axis = 0; axis < rules->indices; axis++)
        memmove(records->index[axis] + to, records->index[axis] + slice->first,
                (size_t)slice->count * sizeof(int32_t));
    memmove(records->values + (size_t)to * bytes, records->values + (size_t)slice->first * bytes,
            (size_t)slice->count * bytes);
    return SPX_OK;
}

static spx_status read_batch(struct text *text, const struct record_rules *rules, struct records *records)
{
    struct slice slices[MAX_SLICES];
    const int count = cut_slices(text->batch, slices);
    spx_status loaded = SPX_OK;

    SPX_TRY(place_slices(slices, count, text, rules, records));
    text->batch.at = text->batch.end;
#pragma omp parallel if (count > 1)
    {
#pragma omp master
        loaded = text->ended ? SPX_OK : text_load(text);
#pragma omp for schedule(dynamic) nowait
        for (int i = 0; i < count; i++)
            slices[i].status = parse_slice(&slices[i], rules, records, INT64_MAX);
    }
    for (int i = 0; i < count; i++)
        SPX_TRY(append_slice(&slices[i], rules, records));
    return loaded;
}

spx_status records_read(struct text *text, const struct record_rules *rules, struct records *records)
{
    while (span_length(text->batch) > 0 || !text->ended)
        SPX_TRY(read_batch(text, rules, records));
    return records_reserve(records, rules, records->count);
}

struct spx_data records_to_sparse(struct records *records, spx_dtype dtype, int64_t rows, int64_t cols)
{
    const spx_sparse sparse = {.format = SPX_COO,
                               .dtype = dtype,
                               .index_dtype = SPX_I32,
                               .rows = rows,
                               .cols = cols,
                               .count = records->count,
                               .row_index = records->index[0],
                               .col_index = records->index[1],
                               .values = records->values};

    *records = (struct records){0};
    return (struct spx_data){.kind = SPX_SPARSE, .sparse = sparse};
}

struct spx_data records_to_dense(struct records *records, spx_meta meta)
{
    const spx_dense dense = {
        meta.dtype, meta.order, meta.ndim, {meta.shape[0], meta.shape[1]}, records->values};

    records->values = NULL;
    return (struct spx_data){.kind = SPX_DENSE, .dense = dense};
}

void records_fini(struct records *records)
{
    free(records->index[0]);
    free(records->index[1]);
    free(records->values);
}
