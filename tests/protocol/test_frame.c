/* Framing, and the bounds on what a frame may announce. */
#include "tests/protocol/suite.h"

#include <endian.h>
#include <stdlib.h>

spx_status unpack_payload(struct bytes payload, msgpack_object *out)
{
    static struct byte_queue queue;
    static msgpack_zone *zone;
    const size_t size = FRAME_HEADER_BYTES + payload.size;

    zone = zone ? zone : msgpack_zone_new(MSGPACK_ZONE_CHUNK_SIZE);
    free(queue.data);
    queue = (struct byte_queue){malloc(size), 0, size, size};
    memcpy(queue.data, &(uint32_t){htole32((uint32_t)payload.size)}, FRAME_HEADER_BYTES);
    memcpy(queue.data + FRAME_HEADER_BYTES, payload.data, payload.size);
    return frame_unpack(&queue, REQUEST_LIMITS, zone, out);
}

/* clang-format off */
static const struct bytes every_tag[] = {
    BYTES("\x07"), BYTES("\xff"), BYTES("\xc0"), BYTES("\xc2"), BYTES("\xc3"), BYTES("\x80"), BYTES("\x90"),
    BYTES("\xa2xy"), BYTES("\xd9\x02xy"), BYTES("\xda\0\x02xy"), BYTES("\xdb\0\0\0\x02xy"),
    BYTES("\xc4\x01\xdd"), BYTES("\xc5\0\x01\xdd"), BYTES("\xc6\0\0\0\x01\xdd"),
    BYTES("\xc7\x01T\xdd"), BYTES("\xc8\0\x01T\xdd"), BYTES("\xc9\0\0\0\x01T\xdd"),
    BYTES("\xca" "1234"), BYTES("\xcb" "12345678"),
    BYTES("\xcc" "1"), BYTES("\xcd" "12"), BYTES("\xce" "1234"), BYTES("\xcf" "12345678"),
    BYTES("\xd0" "1"), BYTES("\xd1" "12"), BYTES("\xd2" "1234"), BYTES("\xd3" "12345678"),
    BYTES("\xd4T1"), BYTES("\xd5T12"), BYTES("\xd6T1234"), BYTES("\xd7T12345678"), BYTES("\xd8T1234567812345678"),
    BYTES("\x92\x01\x02"), BYTES("\xdc\0\x02\x01\x02"), BYTES("\xdd\0\0\0\x02\x01\x02"),
    BYTES("\x81\x01\x02"), BYTES("\xde\0\x01\x01\x02"), BYTES("\xdf\0\0\0\x01\x01\x02"),
    BYTES("\x94\x01\xa4spmv\x93\x01\x02\x03\x81\xa4" "beta\x92\x01\x02"),
};

static const struct bytes huge_counts[] = {
    BYTES("\xdd\xff\xff\xff\xff"), BYTES("\xdf\xff\xff\xff\xff"), BYTES("\xdf\x80\0\0\0"), BYTES("\xdc\xff\xff"),
    BYTES("\xde\x00\x40"), BYTES("\xdc\0\x7f\xdc\0\x7f"),
};
/* clang-format on */
static const struct bytes huge_count = BYTES("\xdd\xff\xff\xff\xff");

START_TEST(only_the_whole_value_is_taken)
{
    const struct bytes whole = every_tag[_i];
    msgpack_object value;
    char longer[64] = {0};

    ck_assert_int_eq(unpack_payload(whole, &value), SPX_OK);
    for (size_t size = 0; size < whole.size; size++)
        ck_assert_int_eq(unpack_payload((struct bytes){whole.data, size}, &value), SPX_ERR_PROTOCOL);
    memcpy(longer, whole.data, whole.size);
    EXPECT_FAILURE(unpack_payload((struct bytes){longer, whole.size + 1}, &value), SPX_ERR_PROTOCOL,
                   "exactly one");
}
END_TEST

/* If the bounds check misjudged a value's size, a count behind it would reach msgpack-c unseen. */
START_TEST(no_value_hides_a_count_behind_it)
{
    const struct bytes first = every_tag[_i];
    msgpack_object value;
    char pair[64] = "\x92";

    memcpy(pair + 1, first.data, first.size);
    memcpy(pair + 1 + first.size, huge_count.data, huge_count.size);
    EXPECT_FAILURE(unpack_payload((struct bytes){pair, 1 + first.size + huge_count.size}, &value),
                   SPX_ERR_PROTOCOL, "at most 128 values");
}
END_TEST

START_TEST(huge_counts_are_refused_before_unpacking)
{
    msgpack_object value;

    EXPECT_FAILURE(unpack_payload(huge_counts[_i], &value), SPX_ERR_PROTOCOL, "at most 128 values");
}
END_TEST

START_TEST(huge_strings_and_the_unused_tag_are_refused)
{
    static const struct bytes payloads[] = {BYTES("\xdb\xff\xff\xff\xffx"),
                                            BYTES("\x92\xc6\xff\xff\xff\xffx\x01"),
                                            BYTES("\xc9\xff\xff\xff\xffTx"), BYTES("\xc1")};
    msgpack_object value;

    for (size_t i = 0; i < SPX_COUNT_OF(payloads); i++)
        ck_assert_int_eq(unpack_payload(payloads[i], &value), SPX_ERR_PROTOCOL);
}
END_TEST

START_TEST(depth_and_values_stop_at_their_limits)
{
    const char *nested = "\x91\x91\x91\x91\x91\x91\x91\x01";
    char list[3 + 128] = "\xdc\0\x7f";
    msgpack_object value;

    ck_assert_int_eq(unpack_payload((struct bytes){nested + 1, 7}, &value), SPX_OK);
    EXPECT_FAILURE(unpack_payload((struct bytes){nested, 8}, &value), SPX_ERR_PROTOCOL, "6 deep");
    ck_assert_int_eq(unpack_payload((struct bytes){list, sizeof list - 1}, &value), SPX_OK);
    list[2]++;
    EXPECT_FAILURE(unpack_payload((struct bytes){list, sizeof list}, &value), SPX_ERR_PROTOCOL, "128 values");
}
END_TEST

START_TEST(a_frame_is_found_once_it_has_all_arrived)
{
    char bytes[] = "\x03\0\0\0\x92\x01\x02\x01\0";
    size_t size = 0;

    for (size_t end = 0; end < sizeof bytes; end++)
        ck_assert_int_eq(frame_find(&(struct byte_queue){bytes, 0, end}, REQUEST_LIMITS, &size),
                         end < 7 ? SPX_ERR_AGAIN : SPX_OK);
    ck_assert_uint_eq(size, 7);
}
END_TEST

START_TEST(a_long_frame_is_refused_from_its_header)
{
    char at_limit[] = "\0\0\x10\0", over[] = "\x01\0\x10\0", longest[] = "\xff\xff\xff\xff";
    size_t size;

    ck_assert_int_eq(frame_find(&(struct byte_queue){at_limit, 0, 4}, REQUEST_LIMITS, &size), SPX_ERR_AGAIN);
    EXPECT_FAILURE(frame_find(&(struct byte_queue){over, 0, 4}, REQUEST_LIMITS, &size), SPX_ERR_LIMIT,
                   "1048577 bytes");
    EXPECT_FAILURE(frame_find(&(struct byte_queue){longest, 0, 4}, REQUEST_LIMITS, &size), SPX_ERR_LIMIT,
                   "region");
}
END_TEST

/* The queue moves its bytes down, and grows, in the middle of frames. */
START_TEST(frames_leave_a_queue_as_they_entered)
{
    static const char filling[700];
    struct byte_queue queue = {0};
    msgpack_zone *zone = msgpack_zone_new(MSGPACK_ZONE_CHUNK_SIZE);
    struct frame_writer writer;
    msgpack_object value;
    size_t size;

    for (size_t written = 0, read = 0; read < sizeof filling;) {
        for (int i = 0; i < 2 && written < sizeof filling; i++) {
            frame_begin(&writer, &queue);
            msgpack_pack_bin(&writer.packer, written);
            msgpack_pack_bin_body(&writer.packer, filling, written++);
            frame_end(&writer);
        }
        ck_assert_int_eq(frame_find(&queue, REQUEST_LIMITS, &size), SPX_OK);
        ck_assert_int_eq(frame_unpack(&queue, REQUEST_LIMITS, zone, &value), SPX_OK);
        ck_assert_uint_eq(value.via.bin.size, read++);
        byte_queue_consume(&queue, size);
    }
    ck_assert_msg(byte_queue_size(&queue) == 0 && queue.capacity == 0,
                  "a large queue is freed once it is empty");
    msgpack_zone_free(zone);
}
END_TEST

TCase *frame_cases(void)
{
    TCase *tcase = tcase_create("frame");

    tcase_add_loop_test(tcase, only_the_whole_value_is_taken, 0, SPX_COUNT_OF(every_tag));
    tcase_add_loop_test(tcase, no_value_hides_a_count_behind_it, 0, SPX_COUNT_OF(every_tag));
    tcase_add_loop_test(tcase, huge_counts_are_refused_before_unpacking, 0, SPX_COUNT_OF(huge_counts));
    tcase_add_test(tcase, huge_strings_and_the_unused_tag_are_refused);
    tcase_add_test(tcase, depth_and_values_stop_at_their_limits);
    tcase_add_test(tcase, a_frame_is_found_once_it_has_all_arrived);
    tcase_add_test(tcase, a_long_frame_is_refused_from_its_header);
    tcase_add_test(tcase, frames_leave_a_queue_as_they_entered);
    return tcase;
}
