/* Requests and replies as frames. */
#include "protocol/codec.h"

#include "protocol/error.h"

#include <string.h>

static const char *const trans_names[] = {"plain", "transpose", "conj_transpose", NULL};
static const char *const order_names[] = {"row", "col", NULL};
static const char *const format_names[] = {"csr", "csc", "coo", NULL};
static const char *const axis_names[] = {"all", "row", "col", NULL};
static const char *const sharing_names[] = {"user", "group", "everyone", NULL};
static const char *const method_names[] = {"cg", "bicgstab", "gmres", "minres", NULL};
static const char *const precond_names[] = {"none", "jacobi", "ilu0", "ic0", NULL};
static const char *const stop_names[] = {"converged",  "maxiter",    "stagnated", "breakdown",
                                         "indefinite", "not_finite", "running",   NULL};
static const char *const kind_names[] = {"none", "dense", "sparse", NULL};
static const char *const reduction_names[] = {"sum",   "count",    "max",           "min", "norm1",
                                              "norm2", "norm_inf", "count_nonzero", NULL};
static const char *const function_names[] = {"abs", "sqrt", "power", "log1p", "expm1", "clip", "conj",
                                             "lt",  "le",   "gt",    "ge",    "eq",    "ne",   NULL};

#define RECORD(type, fields)                                                                                 \
    {                                                                                                        \
        fields, SPX_COUNT_OF(fields), sizeof(type)                                                           \
    }
#define OPTION_FIELD(...) FIELD(struct request, __VA_ARGS__)

static const struct field option_fields[OPTIONS] = {
    [OPTION_ALPHA] = OPTION_FIELD("alpha", alpha, FACTOR),
    [OPTION_BETA] = OPTION_FIELD("beta", beta, FACTOR),
    [OPTION_TRANS_A] = OPTION_FIELD("trans_a", trans_a, CHOICE, .choices = trans_names),
    [OPTION_TRANS_B] = OPTION_FIELD("trans_b", trans_b, CHOICE, .choices = trans_names),
    [OPTION_VENDOR] = OPTION_FIELD("vendor", vendor, BOOL),
    [OPTION_DTYPE] = OPTION_FIELD("dtype", meta.dtype, CHOICE, .choices = spx_dtype_names),
    [OPTION_ORDER] = OPTION_FIELD("order", meta.order, CHOICE, .choices = order_names),
    [OPTION_SHAPE] = OPTION_FIELD("shape", meta, SHAPE),
    [OPTION_FORMAT] = OPTION_FIELD("format", format, CHOICE, .choices = format_names),
    [OPTION_BASE] = OPTION_FIELD("base", base, INT),
    [OPTION_COUNT] = OPTION_FIELD("count", count, INT),
    [OPTION_CSR_ORDER] = OPTION_FIELD("csr_order", csr_order, BOOL),
    [OPTION_CONJUGATE] = OPTION_FIELD("conjugate", conjugate, BOOL),
    [OPTION_FUNCTION] = OPTION_FIELD("function", function, CHOICE, .choices = function_names),
    [OPTION_P] = OPTION_FIELD("p", p, REAL),
    [OPTION_Q] = OPTION_FIELD("q", q, REAL),
    [OPTION_REDUCTION] = OPTION_FIELD("reduction", reduction, CHOICE, .choices = reduction_names),
    [OPTION_AXIS] = OPTION_FIELD("axis", axis, CHOICE, .choices = axis_names),
    [OPTION_THRESHOLD] = OPTION_FIELD("threshold", threshold, REAL),
    [OPTION_K] = OPTION_FIELD("k", k, INT),
    [OPTION_START] = OPTION_FIELD("start", start, AXES),
    [OPTION_STEP] = OPTION_FIELD("step", step, AXES),
    [OPTION_KEEP] = OPTION_FIELD("keep", keeps, BOOL),
    [OPTION_PLAIN] = OPTION_FIELD("plain", is_plain, BOOL),
    [OPTION_UPPER] = OPTION_FIELD("upper", upper, BOOL),
    [OPTION_UNIT] = OPTION_FIELD("unit", unit, BOOL),
    [OPTION_SHIFT] = OPTION_FIELD("shift", shift, REAL),
    [OPTION_METHOD] = OPTION_FIELD("method", method, CHOICE, .choices = method_names),
    [OPTION_PRECOND] = OPTION_FIELD("precond", precond, CHOICE, .choices = precond_names),
    [OPTION_GUESS] = OPTION_FIELD("guess", has_guess, BOOL),
    [OPTION_RTOL] = OPTION_FIELD("rtol", rtol, REAL),
    [OPTION_ATOL] = OPTION_FIELD("atol", atol, REAL),
    [OPTION_MAXITER] = OPTION_FIELD("maxiter", maxiter, INT),
    [OPTION_RESTART] = OPTION_FIELD("restart", restart, INT),
    [OPTION_HISTORY] = OPTION_FIELD("history", history, INT),
    [OPTION_PROGRESS] = OPTION_FIELD("progress", progress, BOOL),
    [OPTION_OFFSET] = OPTION_FIELD("offset", offset, INT),
    [OPTION_REGION_OFFSET] = OPTION_FIELD("region_offset", region_offset, INT),
    [OPTION_SIZE] = OPTION_FIELD("size", size, INT),
    [OPTION_DATA] = OPTION_FIELD("data", data, BYTES),
    [OPTION_NAME] = OPTION_FIELD("name", name, BYTES),
    [OPTION_SHARING] = OPTION_FIELD("sharing", sharing, CHOICE, .choices = sharing_names),
    [OPTION_VOLATILE] = OPTION_FIELD("volatile", is_volatile, BOOL),
    [OPTION_VERSION] = OPTION_FIELD("version", version, INT),
    [OPTION_DEVICE] = OPTION_FIELD("device", device, INT),
    [OPTION_RING] = OPTION_FIELD("ring", ring, BOOL),
    [OPTION_FUSION] = OPTION_FIELD("fusion", fusion, BOOL),
    [OPTION_TARGET] = OPTION_FIELD("target", target, INT),
    [OPTION_DEADLINE_US] = OPTION_FIELD("deadline_us", deadline_us, INT),
};
const struct record option_record = RECORD(struct request, option_fields);

#define NAMED(type, member, ...) FIELD(type, #member, member, __VA_ARGS__)

static const struct field device_fields[] = {
    NAMED(spx_device_report, name, TEXT),      NAMED(spx_device_report, limit_bytes, INT),
    NAMED(spx_device_report, used_bytes, INT), NAMED(spx_device_report, free_bytes, INT),
    NAMED(spx_device_report, plan_bytes, INT), NAMED(spx_device_report, connections, INT),
    NAMED(spx_device_report, jobs, INT),       NAMED(spx_device_report, launches, INT),
};
static const struct record device_record = RECORD(spx_device_report, device_fields);

static const struct field op_fields[] = {
    NAMED(spx_op_report, name, TEXT),
    NAMED(spx_op_report, dtypes, INT),
    NAMED(spx_op_report, requests, INT),
    NAMED(spx_op_report, failures, INT),
};
static const struct record op_record = RECORD(spx_op_report, op_fields);

static const struct field report_fields[] = {
    NAMED(spx_report, version, TEXT),
    NAMED(spx_report, backend, TEXT),
    NAMED(spx_report, state_dir, TEXT),
    NAMED(spx_report, pid, INT),
    NAMED(spx_report, uptime_s, INT),
    NAMED(spx_report, connections, INT),
    NAMED(spx_report, pinned_bytes, INT),
    NAMED(spx_report, device, INT),
    NAMED(spx_report, max_frame_bytes, INT),
    NAMED(spx_report, max_in_flight, INT),
    NAMED(spx_report, max_id, INT),
    NAMED(spx_report, devices, LIST, .record = &device_record,
          .count_offset = offsetof(spx_report, device_count)),
    NAMED(spx_report, ops, LIST, .record = &op_record, .count_offset = offsetof(spx_report, op_count)),
};
const struct record report_record = RECORD(spx_report, report_fields);

static const struct field listing_fields[] = {
    NAMED(spx_listing, name, TEXT),
    FIELD(spx_listing, "kind", meta.kind, CHOICE, .choices = kind_names),
    FIELD(spx_listing, "dtype", meta.dtype, CHOICE, .choices = spx_dtype_names),
    FIELD(spx_listing, "order", meta.order, CHOICE, .choices = order_names),
    FIELD(spx_listing, "shape", meta, SHAPE),
    NAMED(spx_listing, nnz, INT),
    NAMED(spx_listing, size_bytes, INT),
    NAMED(spx_listing, version, INT),
    NAMED(spx_listing, owner, INT),
    NAMED(spx_listing, sharing, CHOICE, .choices = sharing_names),
    FIELD(spx_listing, "volatile", is_volatile, BOOL),
    NAMED(spx_listing, resident, BOOL),
};
const struct record listing_record = RECORD(spx_listing, listing_fields);

static const struct field outcome_fields[] = {
    NAMED(spx_outcome, stop, CHOICE, .choices = stop_names),
    NAMED(spx_outcome, iterations, INT),
    NAMED(spx_outcome, residual, REAL),
    NAMED(spx_outcome, systems, INT),
    NAMED(spx_outcome, converged, INT),
};
const struct record outcome_record = RECORD(spx_outcome, outcome_fields);

const char *spx_stop_name(spx_stop stop)
{
    return (unsigned)stop <= SPX_RUNNING ? stop_names[stop] : "unknown";
}

static uint64_t allowed_options(enum op op)
{
    return op_table[op].options | OPTION(DEADLINE_US);
}

static bool is_choice(const struct field *field, int value)
{
    for (int i = 0; field->choices[i]; i++)
        if (i == value)
            return true;
    return false;
}

spx_status request_options(const struct request *request, uint64_t *out)
{
    struct request defaults;

    request_init(&defaults, request->op);
    *out = 0;
    for (int option = 0; option < OPTIONS; option++) {
        const struct field *field = &option_fields[option];
        const char *value = (const char *)request + field->offset;

        if (field->kind == FIELD_SHAPE ? request->meta.ndim == 0
                                       : memcmp(value, (char *)&defaults + field->offset, field->size) == 0)
            continue;
        if (!(allowed_options(request->op) >> option & 1))
            return spx_fail(SPX_ERR_INVALID, "there is no option %s", field->name);
        if (field->kind == FIELD_CHOICE && !is_choice(field, *(const int *)value))
            return spx_fail(SPX_ERR_INVALID, "%s cannot be %d", field->name, *(const int *)value);
        *out |= UINT64_C(1) << option;
    }
    return SPX_OK;
}

void request_pack(struct byte_queue *queue, const struct request *request, uint64_t options)
{
    struct frame_writer writer;
    size_t ids = MAX_OPERANDS;

    while (ids > 0 && !request->ids[ids - 1])
        ids--;
    frame_begin(&writer, queue);
    msgpack_pack_array(&writer.packer, 4);
    msgpack_pack_uint64(&writer.packer, request->sequence);
    pack_text(&writer.packer, op_table[request->op].name);
    msgpack_pack_array(&writer.packer, ids);
    for (size_t i = 0; i < ids; i++)
        msgpack_pack_uint32(&writer.packer, request->ids[i]);
    record_pack(&writer.packer, &option_record, request, options);
    frame_end(&writer);
}

static spx_status unpack_op(const msgpack_object *name, enum op *out)
{
    if (name->type != MSGPACK_OBJECT_STR)
        return spx_fail(SPX_ERR_PROTOCOL, "a request's op must be a string");
    for (int op = 0; op < OP_COUNT; op++)
        if (object_is_text(name, op_table[op].name)) {
            *out = (enum op)op;
            return SPX_OK;
        }
    return spx_fail(SPX_ERR_UNSUPPORTED, "there is no op \"%.*s\"", (int)SPX_MIN_OF(name->via.str.size, 40),
                    name->via.str.ptr);
}

static spx_status unpack_ids(const msgpack_object *list, uint32_t *ids)
{
    if (list->type != MSGPACK_OBJECT_ARRAY || list->via.array.size > MAX_OPERANDS)
        return spx_fail(SPX_ERR_PROTOCOL, "the operands must be a list of at most %d ids", MAX_OPERANDS);
    for (uint32_t i = 0; i < list->via.array.size; i++) {
        const msgpack_object *id = &list->via.array.ptr[i];

        if (id->type == MSGPACK_OBJECT_NIL)
            continue;
        if (id->type != MSGPACK_OBJECT_POSITIVE_INTEGER)
            return spx_fail(SPX_ERR_PROTOCOL, "an id must be a positive integer");
        if (id->via.u64 > SPX_MAX_ID)
            return spx_fail(SPX_ERR_LIMIT, "an id is at most %d", SPX_MAX_ID);
        ids[i] = (uint32_t)id->via.u64;
    }
    return SPX_OK;
}

spx_status request_unpack(const msgpack_object *frame, struct request *out)
{
    const bool is_array = frame->type == MSGPACK_OBJECT_ARRAY && frame->via.array.size > 0;
    const msgpack_object *part = frame->via.array.ptr;
    const bool is_numbered = is_array && part[0].type == MSGPACK_OBJECT_POSITIVE_INTEGER;

    request_init(out, OP_COUNT);
    out->sequence = is_numbered ? part[0].via.u64 : 0;
    if (!is_numbered || frame->via.array.size != 4)
        return spx_fail(SPX_ERR_PROTOCOL, "a request must be [sequence, op, [ids], {options}]");
    SPX_TRY(unpack_op(&part[1], &out->op));
    SPX_TRY(unpack_ids(&part[2], out->ids));
    return record_unpack(&part[3], &option_record, out, allowed_options(out->op));
}

void reply_begin(struct frame_writer *writer, struct byte_queue *queue, uint64_t sequence, spx_status status)
{
    frame_begin(writer, queue);
    msgpack_pack_array(&writer->packer, 3);
    msgpack_pack_uint64(&writer->packer, sequence);
    pack_text(&writer->packer, spx_status_names[status]);
}

spx_status reply_unpack(const msgpack_object *frame, struct reply *out)
{
    const msgpack_object *part = frame->via.array.ptr;

    if (frame->type != MSGPACK_OBJECT_ARRAY || frame->via.array.size != 3 ||
        part[0].type != MSGPACK_OBJECT_POSITIVE_INTEGER)
        return spx_fail(SPX_ERR_PROTOCOL, "a reply must be [sequence, status, result]");

    const int status = object_choice(&part[1], spx_status_names);
    if (status != SPX_OK && status != SPX_ERR_AGAIN && part[2].type != MSGPACK_OBJECT_STR)
        return spx_fail(SPX_ERR_PROTOCOL, "a failure must carry a message");
    *out = (struct reply){part[0].via.u64, status < 0 ? SPX_ERR_INTERNAL : (spx_status)status, &part[2]};
    return SPX_OK;
}
