/* Messages stay text, whatever a user has put in them. */
#include "tests/protocol/suite.h"

#include <pthread.h>
#include <stdio.h>

static const char *const texts[][2] = {
    {"", ""},
    {"plain %s ~", "plain %s ~"},
    {"caf\xc3\xa9 \xe8\xa1\x8c\xe5\x88\x97 \xf0\x9f\x98\x80",
     "caf\xc3\xa9 \xe8\xa1\x8c\xe5\x88\x97 \xf0\x9f\x98\x80"},
    {"a\nb\r\t\x7f\a", "a?b????"},
    {"\x1b[2J", "?[2J"},
    {"\xc2\x9bJ \x9bJ", "??J ?J"}, /* the one-character form of that escape */
    {"x\xe2\x80\xa8y", "x???y"},   /* a line separator */
    {"cut \xe8\xa1", "cut ??"},
    {"\xc0\x8a \xed\xa0\x80 \xff", "?? ??? ?"}, /* overlong, a surrogate, no UTF-8 at all */
};

START_TEST(only_printable_text_stays)
{
    char text[64];

    snprintf(text, sizeof text, "%s", texts[_i][0]);
    spx_make_printable(text);
    ck_assert_str_eq(text, texts[_i][1]);
    spx_set_message("%s", texts[_i][0]);
    ck_assert_str_eq(spx_error_message(), texts[_i][1]);
}
END_TEST

START_TEST(a_long_message_is_cut_to_valid_text)
{
    spx_set_message("%*s\xc3\xa9", SPX_MESSAGE_BYTES - 2, "x");
    ck_assert_str_eq(spx_error_message() + SPX_MESSAGE_BYTES - 3, "x?");
}
END_TEST

static void *fail_elsewhere(void *unused)
{
    spx_set_message("another thread's");
    return unused;
}

START_TEST(a_message_belongs_to_its_thread_and_may_quote_itself)
{
    pthread_t thread;

    spx_set_message("cause");
    ck_assert_int_eq(pthread_create(&thread, NULL, fail_elsewhere, NULL), 0);
    pthread_join(thread, NULL);
    spx_set_message("op: %s", spx_error_message());
    ck_assert_str_eq(spx_error_message(), "op: cause");
}
END_TEST

START_TEST(statuses_and_names_stay_in_step)
{
    ck_assert_str_eq(spx_status_name(SPX_ERR_QUOTA), "quota");
    ck_assert_str_eq(spx_status_name(SPX_ERR_INTERNAL), "internal");
    ck_assert_str_eq(spx_status_name((spx_status)-1), "unknown");
}
END_TEST

TCase *message_cases(void)
{
    TCase *tcase = tcase_create("messages");

    tcase_add_loop_test(tcase, only_printable_text_stays, 0, SPX_COUNT_OF(texts));
    tcase_add_test(tcase, a_long_message_is_cut_to_valid_text);
    tcase_add_test(tcase, a_message_belongs_to_its_thread_and_may_quote_itself);
    tcase_add_test(tcase, statuses_and_names_stay_in_step);
    return tcase;
}
