/* The unit tests of protocol/, one group for each file. */
#pragma once

#include "protocol/codec.h"
#include "protocol/error.h"

#include <check.h>
#include <string.h>

TCase *channel_cases(void);
TCase *codec_cases(void);
TCase *frame_cases(void);
TCase *half_cases(void);
TCase *infer_cases(void);
TCase *message_cases(void);

/* A string literal and its size, for bytes that may be zero. */
#define BYTES(literal)                                                                                       \
    {                                                                                                        \
        literal, sizeof(literal) - 1                                                                         \
    }

#define EXPECT_FAILURE(call, status, words)                                                                  \
    do {                                                                                                     \
        ck_assert_str_eq(spx_status_name(call), spx_status_name(status));                                    \
        ck_assert_msg(strstr(spx_error_message(), words), "\"%s\" lacks \"%s\"", spx_error_message(),        \
                      words);                                                                                \
    } while (0)

/* Unpacks these bytes as a frame that ends where its memory does. The value lasts until the next call. */
spx_status unpack_payload(struct bytes payload, msgpack_object *out);
