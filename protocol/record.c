/* C structs as msgpack maps. */
#include "protocol/record.h"

#include "protocol/error.h"
#include "protocol/meta.h"

#include <stdio.h>
#include <string.h>

static void pack_string(msgpack_packer *packer, const char *text, size_t size)
{
    msgpack_pack_str(packer, size);
    msgpack_pack_str_body(packer, text, size);
}

void pack_text(msgpack_packer *packer, const char *text)
{
    pack_string(packer, text, strlen(text));
}

bool object_is_text(const msgpack_object *object, const char *text)
{
    if (object->type != MSGPACK_OBJECT_STR)
        return false;
    for (uint32_t i = 0; i < object->via.str.size; i++)
        if (!text[i] || text[i] != object->via.str.ptr[i])
            return false;
    return !text[object->via.str.size];
}

int object_choice(const msgpack_object *object, const char *const *names)
{
    for (int i = 0; names[i]; i++)
        if (object_is_text(object, names[i]))
            return i;
    return -1;
}

static void pack_factor(msgpack_packer *packer, const struct factor *factor)
{
    if (factor->id) {
        msgpack_pack_map(packer, 1);
        pack_text(packer, "id");
        msgpack_pack_uint64(packer, factor->id);
    } else if (factor->im != 0) {
        msgpack_pack_array(packer, 2);
        msgpack_pack_double(packer, factor->re);
        msgpack_pack_double(packer, factor->im);
    } else {
        msgpack_pack_double(packer, factor->re);
    }
}

static void pack_axes(msgpack_packer *packer, const int64_t *axes, int ndim)
{
    msgpack_pack_array(packer, (size_t)ndim);
    for (int d = 0; d < ndim; d++)
        msgpack_pack_int64(packer, axes[d]);
}

static void pack_list(msgpack_packer *packer, const struct field *field, const char *source)
{
    const uint64_t count = *(const uint64_t *)(source + field->count_offset);

    msgpack_pack_array(packer, count);
    for (uint64_t i = 0; i < count; i++)
        record_pack(packer, field->record, source + field->offset + i * field->record->size, ALL_FIELDS);
}

static void pack_field(msgpack_packer *packer, const struct field *field, const char *source)
{
    const void *value = source + field->offset;
    const struct bytes *bytes = value;

    switch (field->kind) {
    case FIELD_INT:
        msgpack_pack_int64(packer, *(const int64_t *)value);
        break;
    case FIELD_REAL:
        msgpack_pack_double(packer, *(const double *)value);
        break;
    case FIELD_BOOL:
        (*(const bool *)value ? msgpack_pack_true : msgpack_pack_false)(packer);
        break;
    case FIELD_CHOICE:
        pack_text(packer, field->choices[*(const int *)value]);
        break;
    case FIELD_FACTOR:
        pack_factor(packer, value);
        break;
    case FIELD_SHAPE:
        pack_axes(packer, ((const spx_meta *)value)->shape, ((const spx_meta *)value)->ndim);
        break;
    case FIELD_AXES:
        pack_axes(packer, value, SPX_MAX_NDIM);
        break;
    case FIELD_BYTES:
        msgpack_pack_bin(packer, bytes->size);
        msgpack_pack_bin_body(packer, bytes->data, bytes->size);
        break;
    case FIELD_TEXT:
        pack_text(packer, value);
        break;
    case FIELD_LIST:
        pack_list(packer, field, source);
        break;
    }
}

void record_pack(msgpack_packer *packer, const struct record *record, const void *source, uint64_t fields)
{
    fields &= (UINT64_C(1) << record->count) - 1;
    msgpack_pack_map(packer, (size_t)__builtin_popcountll(fields));
    for (; fields; fields &= fields - 1) {
        const struct field *field = &record->fields[__builtin_ctzll(fields)];

        pack_text(packer, field->name);
        pack_field(packer, field, source);
    }
}

static bool unpack_int(const msgpack_object *object, int64_t *out)
{
    *out = object->via.i64;
    return object->type == MSGPACK_OBJECT_NEGATIVE_INTEGER ||
           (object->type == MSGPACK_OBJECT_POSITIVE_INTEGER && object->via.u64 <= INT64_MAX);
}

static bool unpack_real(const msgpack_object *object, double *out)
{
    int64_t whole;

    if (object->type == MSGPACK_OBJECT_FLOAT64 || object->type == MSGPACK_OBJECT_FLOAT32)
        *out = object->via.f64;
    else if (unpack_int(object, &whole))
        *out = (double)whole;
    else
        return false;
    return true;
}

static bool unpack_factor(const msgpack_object *object, struct factor *out)
{
    *out = (struct factor){0};
    if (object->type == MSGPACK_OBJECT_ARRAY)
        return object->via.array.size == 2 && unpack_real(&object->via.array.ptr[0], &out->re) &&
               unpack_real(&object->via.array.ptr[1], &out->im);
    if (object->type == MSGPACK_OBJECT_MAP)
        return object->via.map.size == 1 && object_is_text(&object->via.map.ptr->key, "id") &&
               unpack_int(&object->via.map.ptr->val, (int64_t *)&out->id) && out->id - 1 < UINT32_MAX;
    return unpack_real(object, &out->re);
}

static bool unpack_axes(const msgpack_object *object, int64_t *out)
{
    if (object->type != MSGPACK_OBJECT_ARRAY || object->via.array.size > SPX_MAX_NDIM)
        return false;
    for (uint32_t d = 0; d < object->via.array.size; d++)
        if (!unpack_int(&object->via.array.ptr[d], &out[d]))
            return false;
    return true;
}

static bool unpack_shape(const msgpack_object *object, spx_meta *out)
{
    if (!unpack_axes(object, out->shape))
        return false;
    out->ndim = (int)object->via.array.size;
    return true;
}

static bool unpack_bytes(const msgpack_object *object, struct bytes *out)
{
    *out = (struct bytes){object->via.str.ptr, object->via.str.size};
    return object->type == MSGPACK_OBJECT_STR || object->type == MSGPACK_OBJECT_BIN;
}

static bool unpack_text(const msgpack_object *object, char *out, size_t capacity)
{
    if (object->type != MSGPACK_OBJECT_STR || object->via.str.size >= capacity)
        return false;
    snprintf(out, capacity, "%.*s", (int)object->via.str.size, object->via.str.ptr);
    return true;
}

static bool unpack_list(const msgpack_object *object, const struct field *field, char *target)
{
    const size_t size = field->record->size;

    if (object->type != MSGPACK_OBJECT_ARRAY)
        return false;

    const size_t count = SPX_MIN_OF(object->via.array.size, field->size / size);
    *(uint64_t *)(target + field->count_offset) = count;
    for (size_t i = 0; i < count; i++)
        if (record_unpack(&object->via.array.ptr[i], field->record, target + field->offset + i * size,
                          ALL_FIELDS))
            return false;
    return true;
}

static bool unpack_field(const msgpack_object *object, const struct field *field, char *target)
{
    void *value = target + field->offset;

    switch (field->kind) {
    case FIELD_INT:
        return unpack_int(object, value);
    case FIELD_REAL:
        return unpack_real(object, value);
    case FIELD_BOOL:
        *(bool *)value = object->type == MSGPACK_OBJECT_BOOLEAN && object->via.boolean;
        return object->type == MSGPACK_OBJECT_BOOLEAN;
    case FIELD_CHOICE:
        *(int *)value = object_choice(object, field->choices);
        return *(int *)value >= 0;
    case FIELD_FACTOR:
        return unpack_factor(object, value);
    case FIELD_SHAPE:
        return unpack_shape(object, value);
    case FIELD_AXES:
        return unpack_axes(object, value);
    case FIELD_BYTES:
        return unpack_bytes(object, value);
    case FIELD_TEXT:
        return unpack_text(object, value, field->size);
    case FIELD_LIST:
        return unpack_list(object, field, target);
    }
    return false;
}

static spx_status fail_field(const struct field *field)
{
    static const char *const expected[] = {
        [FIELD_INT] = "a 64-bit integer",
        [FIELD_REAL] = "a number",
        [FIELD_BOOL] = "true or false",
        [FIELD_CHOICE] = "one of",
        [FIELD_FACTOR] = "a number, [re, im] or {\"id\": n}",
        [FIELD_SHAPE] = "a list of at most 3 integers",
        [FIELD_AXES] = "a list of at most 3 integers",
        [FIELD_BYTES] = "a string or binary data",
        [FIELD_TEXT] = "a short string",
        [FIELD_LIST] = "a list of maps",
    };

    spx_set_message("%s must be %s", field->name, expected[field->kind]);
    for (size_t i = 0; field->choices && field->choices[i]; i++)
        spx_set_message("%s%s %s", spx_error_message(), i ? "," : "", field->choices[i]);
    return SPX_ERR_INVALID;
}

static const struct field *find_field(const struct record *record, const msgpack_object *key, uint64_t fields)
{
    for (fields &= (UINT64_C(1) << record->count) - 1; fields; fields &= fields - 1)
        if (object_is_text(key, record->fields[__builtin_ctzll(fields)].name))
            return &record->fields[__builtin_ctzll(fields)];
    return NULL;
}

spx_status record_unpack(const msgpack_object *map, const struct record *record, void *target,
                         uint64_t fields)
{
    if (map->type != MSGPACK_OBJECT_MAP)
        return spx_fail(SPX_ERR_PROTOCOL, "options and results must be maps");
    for (uint32_t i = 0; i < map->via.map.size; i++) {
        const msgpack_object_kv *pair = &map->via.map.ptr[i];
        const struct field *field = find_field(record, &pair->key, fields);

        if (pair->key.type != MSGPACK_OBJECT_STR)
            return spx_fail(SPX_ERR_PROTOCOL, "a map's keys must be strings");
        if (!field && fields != ALL_FIELDS)
            return spx_fail(SPX_ERR_INVALID, "there is no option \"%.*s\"",
                            (int)SPX_MIN_OF(pair->key.via.str.size, 40), pair->key.via.str.ptr);
        if (field && !unpack_field(&pair->val, field, target))
            return fail_field(field);
    }
    return SPX_OK;
}
