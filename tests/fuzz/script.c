/* Mutating scripts by the op table, since changing bytes seldom gets a request as far as a kernel. */
#include "tests/fuzz/script.h"

#include "tests/fuzz/fuzz.h"

#include <math.h>
#include <string.h>

static unsigned state;

static size_t below(size_t count)
{
    return (size_t)rand_r(&state) % count;
}
#define ONE_OF(array) (array)[below(SPX_COUNT_OF(array))]

struct stock script_stock(uint8_t first_byte)
{
    static const int64_t sizes[] = {8, 0, 1, 2, 3, 33, 70, 12};

    return (struct stock){sizes[first_byte % 8], (SPX_F64 + first_byte / 8) % SPX_VALUE_DTYPES};
}

spx_status script_next(struct byte_queue *script, struct request *out)
{
    static msgpack_zone *zone;
    msgpack_object frame;
    size_t size;

    zone = zone ? zone : msgpack_zone_new(MSGPACK_ZONE_CHUNK_SIZE);
    request_init(out, OP_COUNT);
    if (frame_find(script, REQUEST_LIMITS, &size) != SPX_OK)
        return SPX_ERR_AGAIN;

    const spx_status status = frame_unpack(script, REQUEST_LIMITS, zone, &frame);
    script->begin += size;
    return status == SPX_OK ? request_unpack(&frame, out) : status;
}

static int64_t some_integer(int64_t n)
{
    const int64_t near[] = {0, 1, 2, 4, 8, n, n, 2 * n, 4 * n, 5 * n, 8 * n, 128, 1 << 15},
                  far[] = {-1, -n, INT32_MAX, INT32_MIN, SPX_MAX_ELEMENTS, INT64_MAX - 1, INT64_MIN + 1};

    return (below(4) ? ONE_OF(near) : ONE_OF(far)) + (below(4) ? 0 : (int64_t)below(3) - 1);
}

static double some_real(void)
{
    static const double reals[] = {0, -0.0, 1, -1, 0.5, 3, 1e-320, 1e-30, 1e30, 0x1p63, 1e308, INFINITY, NAN};

    return ONE_OF(reals);
}

static void change_option(struct request *request, const struct field *field, int64_t n)
{
    static int32_t indices[4];
    void *value = (char *)request + field->offset;
    size_t choices = 0;

    if (field->kind == FIELD_INT) {
        *(int64_t *)value = some_integer(n);
    } else if (field->kind == FIELD_REAL) {
        *(double *)value = some_real();
    } else if (field->kind == FIELD_BOOL) {
        *(bool *)value ^= true;
    } else if (field->kind == FIELD_FACTOR) {
        *(struct factor *)value = below(2) ? (struct factor){.id = below(STOCK_IDS)}
                                           : (struct factor){some_real(), below(2) ? 0 : some_real()};
    } else if (field->kind == FIELD_SHAPE) {
        request->meta.ndim = below(2) ? request->meta.ndim : (int)below(SPX_MAX_NDIM + 1);
        request->meta.shape[below(SPX_MAX_NDIM)] = some_integer(n);
    } else if (field->kind == FIELD_AXES) {
        ((int64_t *)value)[below(SPX_MAX_NDIM)] = some_integer(n);
    } else if (field->kind == FIELD_BYTES) {
        indices[below(SPX_COUNT_OF(indices))] = (int32_t)some_integer(n);
        *(struct bytes *)value = (struct bytes){(char *)indices, below(sizeof indices + 1)};
    } else {
        while (field->choices[++choices])
            continue;
        *(int *)value = (int)below(choices);
    }
}

static void change_request(struct request *request, int64_t n)
{
    const struct op_spec *spec = &op_table[request->op];
    size_t option = below(OPTIONS), slot = below(MAX_OPERANDS);

    while (!((spec->options | OPTION(DEADLINE_US)) >> option & 1))
        option = below(OPTIONS);
    while (slot > 0 && !spec->operands[slot].name)
        slot = below(slot);
    if (below(2) && (option != OPTION_DEADLINE_US || below(8) == 0))
        change_option(request, &option_record.fields[option], n);
    else
        request->ids[slot] = (uint32_t)below(below(3) ? STOCK_IDS : OUT2 + 1);
}

/* Changes, drops or adds one request. Frames that do not decode are dropped too. */
static void rewrite(struct byte_queue script, struct stock stock, struct byte_queue *out)
{
    struct request requests[12] = {0}, *end = requests;

    for (spx_status status = SPX_OK; status != SPX_ERR_AGAIN && end < requests + SPX_COUNT_OF(requests) - 1;)
        end += (status = script_next(&script, end)) == SPX_OK;

    struct request *chosen = requests + below((size_t)(end - requests) + 1);
    if (chosen == end || below(4) == 0) {
        memmove(chosen + 1, chosen, (size_t)(end++ - chosen) * sizeof *chosen);
        example_get(below(example_count()), stock, chosen);
    }
    if (below(16) == 0)
        request_init(chosen, below(2) ? OP_CANCEL : OP_COUNT);
    while (chosen->op != OP_COUNT && below(3))
        change_request(chosen, stock.n);
    for (struct request *request = requests; request < end; request++) {
        request->sequence = (uint64_t)(request - requests);
        if (request->op != OP_COUNT)
            example_pack(out, request);
    }
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed)
{
    struct byte_queue out = {0};

    state = seed;
    if (size == 0 || below(8) == 0)
        return LLVMFuzzerMutate(data, size, capacity);
    *data = below(6) ? *data : (uint8_t)below(256);
    rewrite(script_of(data, size), script_stock(*data), &out);
    if (out.end > 0 && out.end < capacity) {
        memcpy(data + 1, out.data, out.end);
        size = 1 + out.end;
    }
    byte_queue_fini(&out);
    return size;
}
