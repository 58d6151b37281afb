/* Reading the tests' notation. */
#include "tests/ops/notation.h"

#include <check.h>
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_WRITTEN = 64, MOST_RANDOM = 1500000 };

/* The elements as they stand in the text. */
struct written {
    double complex numbers[MOST_WRITTEN];
    bool is_absent[MOST_WRITTEN];
    int64_t count, rows, matrices;
    int ndim;
};

static bool take(const char **text, const char *word)
{
    *text += strspn(*text, " ");
    if (strncmp(*text, word, strlen(word)) != 0)
        return false;
    *text += strlen(word);
    return true;
}

static double take_real(const char **text)
{
    char *end;
    const double number = strtod(*text, &end);

    if (end == *text)
        ck_abort_msg("no number at \"%s\"", *text);
    *text = end;
    return number;
}

static double complex take_number(const char **text)
{
    const double first = take_real(text);
    const bool has_both = **text == '+' || **text == '-';
    const double last = has_both ? take_real(text) : first;

    if (**text != 'i')
        return first;
    ++*text;
    return (has_both ? first : 0) + last * I;
}

static int64_t take_dimension(const char **text, const struct sample *sample)
{
    if (!sample || isdigit((unsigned char)(*text)[strspn(*text, " ")]))
        return (int64_t)take_real(text);
    if (take(text, "z"))
        return sample_matrix(sample, SPX_F16, 1)->count;
    if (take(text, "h"))
        return sample->rows && sample->cols ? sample->rows / 2 + 2 : 0;
    return take(text, "m") ? sample->rows : take(text, "n") ? sample->cols : (int64_t)take_real(text);
}

static spx_meta take_prefix(const char **text, spx_dtype dtype, const struct sample *sample)
{
    spx_meta meta = meta_scalar(dtype);

    for (int d = 0; d < SPX_DTYPES; d++)
        meta.dtype = take(text, spx_dtype_names[d]) ? (spx_dtype)d : meta.dtype;
    meta.order = take(text, "col") ? SPX_COL_MAJOR : SPX_ROW_MAJOR;
    if (take(text, "("))
        while (!take(text, ")"))
            meta.shape[meta.ndim++] = take_dimension(text, sample);
    return meta;
}

static struct written take_elements(const char *text)
{
    struct written out = {.rows = 1, .matrices = 1, .ndim = take(&text, "{") ? 2 : take(&text, "[")};

    while (*text && !take(&text, "]") && !take(&text, "}")) {
        if (take(&text, ";")) {
            out.ndim = SPX_MAX_OF(out.ndim, 2);
            out.rows += *text != ']';
        } else if (take(&text, "|")) {
            out.ndim = 3;
            out.rows++;
            out.matrices++;
        } else if (text[0] == '-' && strchr(" ;}", text[1])) {
            out.is_absent[out.count++] = take(&text, "-");
        } else {
            out.numbers[out.count++] = take_number(&text);
        }
    }
    return out;
}

static struct value *place(spx_meta meta, const struct written *written)
{
    const int64_t rows = meta_rows(&meta), cols = meta_cols(&meta);
    const int64_t elements = written->count ? meta_elements(&meta) : 0;
    struct value *value = value_create(meta, meta.kind == SPX_DENSE ? meta_elements(&meta) : elements);
    int64_t stored = 0;

    for (int64_t e = 0; e < elements; e++) {
        const int64_t row = e / cols % rows, col = e % cols, source = e % written->count;

        if (written->is_absent[source])
            continue;
        if (meta.kind == SPX_SPARSE) {
            value->rows[stored] = (int32_t)row;
            value->cols[stored] = (int32_t)col;
        }
        value_set(value, meta.order == SPX_COL_MAJOR ? e - e % (rows * cols) + col * rows + row : stored,
                  written->numbers[source]);
        stored++;
    }
    value->count = meta.kind == SPX_SPARSE ? stored : value->count;
    return value;
}

static struct value *read_written(spx_meta meta, const char *text)
{
    const struct written written = take_elements(text);
    const int64_t shape[] = {written.matrices, written.rows / written.matrices, written.count / written.rows};

    meta.kind = strchr(text, '{') ? SPX_SPARSE : SPX_DENSE;
    if (meta.ndim == 0) {
        meta.ndim = written.ndim;
        memcpy(meta.shape, shape + SPX_MAX_NDIM - meta.ndim, (size_t)meta.ndim * sizeof *shape);
    }
    return place(meta, &written);
}

static struct value *read_random(spx_meta meta, const char *text, const struct sample *sample)
{
    const bool is_index = dtype_is_index(meta.dtype);
    const int64_t bound = is_index ? take_dimension(&text, sample) : 0;
    const uint64_t seed = (uint64_t)meta.ndim * 2 + meta.order + strlen(text);

    if (meta_elements(&meta) > MOST_RANDOM)
        return NULL;

    struct value *value = value_create(meta, meta_elements(&meta));
    for (int64_t i = 0; i < value->count; i++)
        value_set(value, i,
                  bound ? sample_random(seed, (uint64_t)i) % bound : sample_number(seed, (uint64_t)i));
    return value;
}

struct value *notation_read(const char *text, spx_dtype dtype, const struct sample *sample)
{
    const spx_meta meta = take_prefix(&text, dtype, sample);

    if (!sample)
        return read_written(meta, text);
    if (*text == 'A' || *text == 'B')
        return sample_matrix(sample, meta.dtype, *text == 'A' ? 1 : 2);
    if (*text == 'T')
        return sample_thin_transpose(sample, meta.dtype);
    return take(&text, "?") ? read_random(meta, text, sample) : read_written(meta, text);
}
