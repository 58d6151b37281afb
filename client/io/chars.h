/* std::from_chars and std::to_chars for C: correctly rounded, and blind to the locale. */
#pragma once

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The most that a chars_from_ call writes. */
#define CHARS_MAX_BYTES 24

/* Return the end of the number at `first`, or NULL if there is none or it is out of range. */
const char *chars_to_double(const char *first, const char *last, double *value);
const char *chars_to_float(const char *first, const char *last, float *value);

/* Write the shortest text that reads back as `value`, and return its end. */
char *chars_from_double(char *out, double value);
char *chars_from_integer(char *out, int64_t value);

#ifdef __cplusplus
}
#endif
