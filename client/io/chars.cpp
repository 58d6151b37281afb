/* The shim over <charconv>. */
#include "client/io/chars.h"

#include <charconv>

template <typename T>
static const char *parse(const char *first, const char *last, T *value)
{
    const std::from_chars_result result = std::from_chars(first, last, *value);

    return result.ec == std::errc() ? result.ptr : nullptr;
}

const char *chars_to_double(const char *first, const char *last, double *value)
{
    return parse(first, last, value);
}

const char *chars_to_float(const char *first, const char *last, float *value)
{
    return parse(first, last, value);
}

char *chars_from_double(char *out, double value)
{
    return std::to_chars(out, out + CHARS_MAX_BYTES, value).ptr;
}

char *chars_from_integer(char *out, int64_t value)
{
    return std::to_chars(out, out + CHARS_MAX_BYTES, value).ptr;
}
