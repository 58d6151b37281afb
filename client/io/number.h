/* Numbers as people and programs spell them, rounded once to the value type. Runs on any thread. */
#pragma once

#include "client/io/span.h"
#include "protocol/spx_types.h"

/* From here on, f64 has gaps between integers. */
#define NUMBER_EXACT_LIMIT 0x1p53

struct number_rules {
    spx_dtype dtype; /* a real type */
    bool whole;      /* fractions are refused */
    bool exact;      /* integers that would be rounded are refused; for f64 only */
};

/* Reads the usual spellings at the start of `text` quickly and returns their end. NULL leaves the case to
 * number_parse. */
const char *number_parse_plain(struct span text, const struct number_rules *rules, void *value);

/* Reads all of `word`, in any spelling, or says what is wrong with it. */
spx_status number_parse(struct span word, const struct number_rules *rules, void *value);

/* Reads a count or an index; "3.0" and "3e0" will do. Saturates at 2^62 either way. */
spx_status number_parse_whole(struct span word, int64_t *value);
