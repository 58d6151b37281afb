/* C structs as msgpack maps. A table of fields describes each struct, for both directions. */
#pragma once

#include "protocol/request.h"

#include <msgpack.h>

enum field_kind {
    FIELD_INT,    /* int64_t or uint64_t */
    FIELD_REAL,   /* double */
    FIELD_BOOL,   /* bool */
    FIELD_CHOICE, /* an enum, by name */
    FIELD_FACTOR, /* struct factor */
    FIELD_SHAPE,  /* an spx_meta's ndim and shape */
    FIELD_AXES,   /* an int64_t for each axis; those left out keep their values */
    FIELD_BYTES,  /* struct bytes */
    FIELD_TEXT,   /* a char array */
    FIELD_LIST,   /* an array of records, with a uint64_t count */
};

struct field {
    const char *name;
    enum field_kind kind;
    size_t offset, size;
    const char *const *choices;  /* CHOICE: the names, ending with NULL */
    const struct record *record; /* LIST: its elements, and where its count lies */
    size_t count_offset;
};

struct record {
    const struct field *fields;
    size_t count, size;
};

#define FIELD(type, key, member, how, ...)                                                                   \
    {                                                                                                        \
        .name = (key), .kind = FIELD_##how, .offset = offsetof(type, member),                                \
        .size = sizeof((type *)0)->member, __VA_ARGS__                                                       \
    }

#define ALL_FIELDS UINT64_MAX

/* Packs the fields whose bits are set in `fields`. */
void record_pack(msgpack_packer *packer, const struct record *record, const void *source, uint64_t fields);

/* Reads a map into `target`. A key outside `fields` is an error, unless they are ALL_FIELDS: replies may
 * gain keys. */
spx_status record_unpack(const msgpack_object *map, const struct record *record, void *target,
                         uint64_t fields);

void pack_text(msgpack_packer *packer, const char *text);
bool object_is_text(const msgpack_object *object, const char *text);

/* The position of a string among `names`, which end with NULL, or -1. */
int object_choice(const msgpack_object *object, const char *const *names);
