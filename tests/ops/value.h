/* Matrices and arrays on the host: what the tests upload, download and compare. */
#pragma once

#include "protocol/meta.h"

#include <complex.h>

struct value {
    spx_meta meta;
    int64_t count;        /* elements, or stored entries */
    int32_t *rows, *cols; /* of a sparse one's entries */
    void *data;
    struct value *next;
};

/* Zeroed, with room for `count` entries. It lives until values_free_all. */
struct value *value_create(spx_meta meta, int64_t count);
void values_free_all(void);

double complex value_get(const struct value *value, int64_t position);
void value_set(struct value *value, int64_t position, double complex number);

/* Says where they first differ by more than `tolerance` times the wanted magnitude; NULL if nowhere. */
const char *value_difference(const struct value *got, const struct value *wanted, double tolerance);
bool value_same_bits(const struct value *a, const struct value *b);
