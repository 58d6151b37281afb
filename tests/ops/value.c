/* Host values in all eight types, and their comparison. */
#include "tests/ops/value.h"

#include "protocol/half.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static struct value *all;

static void *zeros(int64_t count, size_t size)
{
    void *memory = calloc((size_t)count + 1, size);

    if (!memory)
        abort();
    return memory;
}

struct value *value_create(spx_meta meta, int64_t count)
{
    const int64_t entries = meta.kind == SPX_SPARSE ? count : 0;
    struct value *value = zeros(0, sizeof *value);

    *value = (struct value){meta, count, .next = all};
    value->rows = zeros(entries, sizeof *value->rows);
    value->cols = zeros(entries, sizeof *value->cols);
    value->data = zeros(count, spx_dtype_size(meta.dtype));
    return all = value;
}

void values_free_all(void)
{
    while (all) {
        struct value *value = all;

        all = value->next;
        free(value->rows);
        free(value->cols);
        free(value->data);
        free(value);
    }
}

/* clang-format off */
double complex value_get(const struct value *value, int64_t position)
{
    switch (value->meta.dtype) {
    case SPX_F32:  return ((const float *)value->data)[position];
    case SPX_F64:  return ((const double *)value->data)[position];
    case SPX_C64:  return ((const float complex *)value->data)[position];
    case SPX_C128: return ((const double complex *)value->data)[position];
    case SPX_F16:  return f16_to_float(((const uint16_t *)value->data)[position]);
    case SPX_BF16: return bf16_to_float(((const uint16_t *)value->data)[position]);
    case SPX_I32:  return ((const int32_t *)value->data)[position];
    default:       return (double)((const int64_t *)value->data)[position];
    }
}

void value_set(struct value *value, int64_t position, double complex number)
{
    const double re = creal(number);

    switch (value->meta.dtype) {
    case SPX_F32:  ((float *)value->data)[position] = (float)re; break;
    case SPX_F64:  ((double *)value->data)[position] = re; break;
    case SPX_C64:  ((float complex *)value->data)[position] = (float complex)number; break;
    case SPX_C128: ((double complex *)value->data)[position] = number; break;
    case SPX_F16:  ((uint16_t *)value->data)[position] = f16_from_float(float_round_to_odd(re)); break;
    case SPX_BF16: ((uint16_t *)value->data)[position] = bf16_from_float(float_round_to_odd(re)); break;
    case SPX_I32:  ((int32_t *)value->data)[position] = (int32_t)re; break;
    default:       ((int64_t *)value->data)[position] = (int64_t)re;
    }
}
/* clang-format on */

bool value_same_bits(const struct value *a, const struct value *b)
{
    const size_t count = (size_t)a->count,
                 index_bytes = a->meta.kind == SPX_SPARSE ? count * sizeof *a->rows : 0;

    return meta_equal(&a->meta, &b->meta) && a->count == b->count &&
           memcmp(a->data, b->data, count * spx_dtype_size(a->meta.dtype)) == 0 &&
           memcmp(a->rows, b->rows, index_bytes) == 0 && memcmp(a->cols, b->cols, index_bytes) == 0;
}

static bool is_nan(double complex number)
{
    return isnan(creal(number)) || isnan(cimag(number));
}

static bool agree(double complex got, double complex wanted, double tolerance)
{
    if (is_nan(got) || is_nan(wanted))
        return is_nan(got) && is_nan(wanted);
    return got == wanted || (isfinite(cabs(wanted)) && cabs(got - wanted) <= tolerance * cabs(wanted));
}

static char text[256];
#define SAY(...) (snprintf(text, sizeof text, __VA_ARGS__), text)

static const char *pattern_difference(const struct value *got, const struct value *wanted)
{
    for (int64_t p = 0; p < SPX_MIN_OF(got->count, wanted->count); p++)
        if (got->rows[p] != wanted->rows[p] || got->cols[p] != wanted->cols[p])
            return SAY("entry %" PRId64 " is at (%d, %d), not (%d, %d)", p, got->rows[p], got->cols[p],
                       wanted->rows[p], wanted->cols[p]);
    return got->count == wanted->count ? NULL
                                       : SAY("%" PRId64 " entries, not %" PRId64, got->count, wanted->count);
}

const char *value_difference(const struct value *got, const struct value *wanted, double tolerance)
{
    int64_t first = 0, wrong = 0;

    if (value_same_bits(got, wanted))
        return NULL;
    if (!meta_equal(&got->meta, &wanted->meta))
        return SAY("a %s, not a %s", meta_text(&got->meta).text, meta_text(&wanted->meta).text);
    if (got->meta.kind == SPX_SPARSE && pattern_difference(got, wanted))
        return text;
    for (int64_t p = 0; p < got->count; p++)
        if (!agree(value_get(got, p), value_get(wanted, p), tolerance) && wrong++ == 0)
            first = p;

    const double complex a = value_get(got, first), b = value_get(wanted, first);
    return wrong == 0
               ? NULL
               : SAY("value %" PRId64 " is %.17g%+.17gi, not %.17g%+.17gi; %" PRId64 " of %" PRId64 " differ",
                     first, creal(a), cimag(a), creal(b), cimag(b), wrong, got->count);
}
