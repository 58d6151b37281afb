/* Requests and replies, to bytes and back. */
#include "tests/protocol/suite.h"

static msgpack_object sent(struct byte_queue *queue)
{
    const struct bytes payload = {queue->data + FRAME_HEADER_BYTES,
                                  byte_queue_size(queue) - FRAME_HEADER_BYTES};
    msgpack_object frame;

    ck_assert_int_eq(unpack_payload(payload, &frame), SPX_OK);
    byte_queue_fini(queue);
    return frame;
}

static spx_status round_trip(const struct request *request, uint64_t options, struct request *out)
{
    struct byte_queue queue = {0};

    request_pack(&queue, request, options);

    const msgpack_object frame = sent(&queue);
    return request_unpack(&frame, out);
}

/* Gives the option its nth value besides the default. False when there are no more. */
static bool vary(struct request *request, const struct field *field, int n)
{
    static const int64_t integers[] = {1, INT64_MIN, INT64_MAX};
    static const double reals[] = {0.1, -1e300, 0x1p-1074};
    static const struct factor factors[] = {{-0.1}, {0.5, -2}, {.id = SPX_MAX_ID}};
    static const struct bytes texts[] = {BYTES("x"), BYTES("\0\xff"), BYTES("caf\xc3\xa9")};
    void *value = (char *)request + field->offset;

    if (field->kind == FIELD_CHOICE) {
        *(int *)value = n + (n >= *(int *)value);
        return field->choices[*(int *)value] != NULL;
    }
    if (n >= (field->kind == FIELD_BOOL ? 1 : 3))
        return false;
    if (field->kind == FIELD_BOOL)
        *(bool *)value = !*(bool *)value;
    else if (field->kind == FIELD_SHAPE)
        memcpy(request->meta.shape, integers, (size_t)(request->meta.ndim = n + 1) * sizeof *integers);
    else if (field->kind == FIELD_AXES)
        ((int64_t *)value)[n] = -integers[0] - n;
    else
        memcpy(value,
               field->kind == FIELD_INT      ? (const void *)&integers[n]
               : field->kind == FIELD_REAL   ? (const void *)&reals[n]
               : field->kind == FIELD_FACTOR ? (const void *)&factors[n]
                                             : (const void *)&texts[n],
               field->size);
    return true;
}

static bool same_field(const struct request *a, const struct request *b, const struct field *field)
{
    const void *first = (const char *)a + field->offset, *second = (const char *)b + field->offset;
    const struct bytes *x = first, *y = second;

    if (field->kind == FIELD_BYTES)
        return x->size == y->size && (x->size == 0 || memcmp(x->data, y->data, x->size) == 0);
    return memcmp(first, second, field->size) == 0;
}

static void expect_round_trip(const struct request *request, int option)
{
    struct request back;
    uint64_t options;

    ck_assert_int_eq(request_options(request, &options), SPX_OK);
    ck_assert_uint_eq(options, UINT64_C(1) << option);
    ck_assert_int_eq(round_trip(request, options, &back), SPX_OK);
    ck_assert(back.op == request->op && back.sequence == request->sequence);
    ck_assert_mem_eq(back.ids, request->ids, sizeof back.ids);
    for (const struct field *field = option_record.fields; field < option_record.fields + OPTIONS; field++)
        if (!same_field(request, &back, field))
            ck_abort_msg("%s: %s has changed", op_table[request->op].name, field->name);
}

static void expect_refusal_at_both_ends(const struct request *request, int option)
{
    struct request back;
    uint64_t options;

    EXPECT_FAILURE(request_options(request, &options), SPX_ERR_INVALID, option_record.fields[option].name);
    EXPECT_FAILURE(round_trip(request, UINT64_C(1) << option, &back), SPX_ERR_INVALID,
                   option_record.fields[option].name);
}

START_TEST(an_op_carries_its_own_options_and_no_others)
{
    for (int option = 0; option < OPTIONS; option++)
        for (int n = 0;; n++) {
            struct request request;

            request_init(&request, (enum op)_i);
            request.sequence = UINT64_MAX >> option;
            request.ids[n % MAX_OPERANDS] = SPX_MAX_ID - option;
            if (!vary(&request, &option_record.fields[option], n))
                break;
            if (op_table[_i].options >> option & 1 || option == OPTION_DEADLINE_US)
                expect_round_trip(&request, option);
            else
                expect_refusal_at_both_ends(&request, option);
        }
}
END_TEST

START_TEST(an_unknown_choice_is_never_packed)
{
    struct request request;
    uint64_t options;

    request_init(&request, OP_SPMV);
    request.trans_a = (spx_trans)3;
    EXPECT_FAILURE(request_options(&request, &options), SPX_ERR_INVALID, "trans_a cannot be 3");
}
END_TEST

/* clang-format off */
#define SPMV "\x94\x07\xa4spmv"
#define WITH SPMV "\x90\x81"

START_TEST(another_library_may_choose_other_encodings)
{
    static const struct bytes payload = BYTES(SPMV "\x93\xce\0\0\0\x05\xc0\x02\x83\xa5" "alpha\xfe\xa4"
                                              "beta\xca\x3f\0\0\0\xd9\x07trans_a\xa9transpose");
    struct request request;
    msgpack_object frame;

    ck_assert_int_eq(unpack_payload(payload, &frame), SPX_OK);
    ck_assert_int_eq(request_unpack(&frame, &request), SPX_OK);
    ck_assert(request.sequence == 7 && request.op == OP_SPMV && request.trans_a == SPX_TRANSPOSE);
    ck_assert(request.ids[0] == 5 && request.ids[1] == 0 && request.ids[2] == 2);
    ck_assert(request.alpha.re == -2 && request.beta.re == 0.5);
}
END_TEST

static const struct {
    struct bytes payload;
    spx_status status;
    const char *says;
    uint64_t sequence; /* that the reply can carry */
} broken[] = {
    {BYTES("\x07"), SPX_ERR_PROTOCOL, "a request must be [sequence", 0},
    {BYTES("\x90"), SPX_ERR_PROTOCOL, "a request must be [sequence", 0},
    {BYTES("\x94\xff\xa4spmv\x90\x80"), SPX_ERR_PROTOCOL, "a request must be [sequence", 0},
    {BYTES("\x93\x07\xa4spmv\x90"), SPX_ERR_PROTOCOL, "a request must be [sequence", 7},
    {BYTES("\x94\x07\x01\x90\x80"), SPX_ERR_PROTOCOL, "op must be a string", 7},
    {BYTES("\x94\x07\xa3spm\x90\x80"), SPX_ERR_UNSUPPORTED, "there is no op \"spm\"", 7},
    {BYTES("\x94\x07\xa5spmv\0\x90\x80"), SPX_ERR_UNSUPPORTED, "there is no op", 7},
    {BYTES("\x94\x07\xa4\x1b[2J\x90\x80"), SPX_ERR_UNSUPPORTED, "\"?[2J\"", 7},
    {BYTES(SPMV "\x01\x80"), SPX_ERR_PROTOCOL, "a list of at most 6 ids", 7},
    {BYTES(SPMV "\x97\x01\x02\x03\x04\x05\x06\x07\x80"), SPX_ERR_PROTOCOL, "a list of at most 6 ids", 7},
    {BYTES(SPMV "\x91\xff\x80"), SPX_ERR_PROTOCOL, "an id must be a positive integer", 7},
    {BYTES(SPMV "\x91\xce\0\x04\0\x01\x80"), SPX_ERR_LIMIT, "an id is at most 262144", 7},
    {BYTES(SPMV "\x90\x90"), SPX_ERR_PROTOCOL, "must be maps", 7},
    {BYTES(WITH "\x01\x01"), SPX_ERR_PROTOCOL, "keys must be strings", 7},
    {BYTES(WITH "\xa6vendor\x01"), SPX_ERR_INVALID, "vendor must be true or false", 7},
    {BYTES(WITH "\xa7trans_a\xa1T"), SPX_ERR_INVALID, "one of plain, transpose, conj_transpose", 7},
    {BYTES(WITH "\xa4" "beta\x91\x01"), SPX_ERR_INVALID, "beta must be a number, [re, im]", 7},
    {BYTES(WITH "\xa4" "beta\x81\xa2id\0"), SPX_ERR_INVALID, "beta must be", 7},
    {BYTES(WITH "\xa4" "beta\x81\xa2id\xcf\0\0\0\x01\0\0\0\x01"), SPX_ERR_INVALID, "beta must be", 7},
    {BYTES(WITH "\xab" "deadline_us\xcf\x80\0\0\0\0\0\0\0"), SPX_ERR_INVALID, "a 64-bit integer", 7},
    {BYTES("\x94\x07\xa4" "fill\x90\x81\xa5shape\x94\x01\x01\x01\x01"), SPX_ERR_INVALID, "at most 3 integers", 7},
};
/* clang-format on */

START_TEST(a_broken_request_is_explained)
{
    struct request request;
    msgpack_object frame;

    ck_assert_int_eq(unpack_payload(broken[_i].payload, &frame), SPX_OK);
    EXPECT_FAILURE(request_unpack(&frame, &request), broken[_i].status, broken[_i].says);
    ck_assert_uint_eq(request.sequence, broken[_i].sequence);
}
END_TEST

START_TEST(a_reply_carries_every_status)
{
    for (spx_status status = SPX_OK; status <= SPX_ERR_INTERNAL; status++) {
        struct byte_queue queue = {0};
        struct frame_writer writer;
        struct reply reply;

        reply_begin(&writer, &queue, UINT64_MAX, status);
        pack_text(&writer.packer, "why");
        frame_end(&writer);

        const msgpack_object frame = sent(&queue);
        ck_assert_int_eq(reply_unpack(&frame, &reply), SPX_OK);
        ck_assert(reply.sequence == UINT64_MAX && reply.status == status &&
                  object_is_text(reply.result, "why"));
    }
}
END_TEST

START_TEST(replies_may_gain_statuses_and_keys)
{
    spx_listing listing = {0};
    msgpack_object frame;
    struct reply reply;

    ck_assert_int_eq(unpack_payload((struct bytes)BYTES("\x93\x01\xa3new\xa1x"), &frame), SPX_OK);
    ck_assert(reply_unpack(&frame, &reply) == SPX_OK && reply.status == SPX_ERR_INTERNAL);
    ck_assert_int_eq(unpack_payload((struct bytes)BYTES("\x93\x01\xa5shape\x01"), &frame), SPX_OK);
    EXPECT_FAILURE(reply_unpack(&frame, &reply), SPX_ERR_PROTOCOL, "must carry a message");
    ck_assert_int_eq(unpack_payload((struct bytes)BYTES("\x82\xa3new\x90\xa3nnz\x09"), &frame), SPX_OK);
    ck_assert(record_unpack(&frame, &listing_record, &listing, ALL_FIELDS) == SPX_OK && listing.nnz == 9);
}
END_TEST

TCase *codec_cases(void)
{
    TCase *tcase = tcase_create("codec");

    tcase_add_loop_test(tcase, an_op_carries_its_own_options_and_no_others, 0, OP_COUNT);
    tcase_add_test(tcase, an_unknown_choice_is_never_packed);
    tcase_add_test(tcase, another_library_may_choose_other_encodings);
    tcase_add_loop_test(tcase, a_broken_request_is_explained, 0, SPX_COUNT_OF(broken));
    tcase_add_test(tcase, a_reply_carries_every_status);
    tcase_add_test(tcase, replies_may_gain_statuses_and_keys);
    return tcase;
}
