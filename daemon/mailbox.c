/* The mailbox is a stack that its reader takes whole, so it has no ABA problem. */
#include "daemon/mailbox.h"

static void wake_reader(struct mailbox *mailbox)
{
    if (__atomic_load_n(&mailbox->is_asleep, __ATOMIC_SEQ_CST) &&
        __atomic_exchange_n(&mailbox->is_asleep, false, __ATOMIC_SEQ_CST))
        mailbox->wake(mailbox->wake_argument);
}

void mailbox_send(struct mailbox *mailbox, struct parcel *parcel)
{
    struct job *newest = NULL;

    if (!parcel->newest)
        return;
    do
        parcel->oldest->next = newest;
    while (!__atomic_compare_exchange_n(&mailbox->newest, &newest, parcel->newest, true, __ATOMIC_SEQ_CST,
                                        __ATOMIC_RELAXED));
    parcel->newest = NULL;
    wake_reader(mailbox);
}

void mailbox_send_news(struct mailbox *mailbox)
{
    __atomic_store_n(&mailbox->has_news, true, __ATOMIC_SEQ_CST);
    wake_reader(mailbox);
}

struct job *mailbox_receive(struct mailbox *mailbox)
{
    struct job *oldest = NULL;

    if (!__atomic_load_n(&mailbox->newest, __ATOMIC_RELAXED))
        return NULL;
    for (struct job *job = __atomic_exchange_n(&mailbox->newest, NULL, __ATOMIC_ACQUIRE), *older; job;
         job = older) {
        /* Another core wrote these lines, and fetching them all at once costs no more than fetching one. */
        for (size_t at = CACHE_LINE; at < offsetof(struct job, request.meta); at += CACHE_LINE)
            __builtin_prefetch((char *)job + at);
        older = job->next;
        job->next = oldest;
        oldest = job;
    }
    return oldest;
}

bool mailbox_receive_news(struct mailbox *mailbox)
{
    return __atomic_load_n(&mailbox->has_news, __ATOMIC_RELAXED) &&
           __atomic_exchange_n(&mailbox->has_news, false, __ATOMIC_SEQ_CST);
}

bool mailbox_begin_sleep(struct mailbox *mailbox)
{
    __atomic_store_n(&mailbox->is_asleep, true, __ATOMIC_SEQ_CST);
    return !__atomic_load_n(&mailbox->newest, __ATOMIC_SEQ_CST) &&
           !__atomic_load_n(&mailbox->has_news, __ATOMIC_SEQ_CST);
}

void mailbox_end_sleep(struct mailbox *mailbox)
{
    __atomic_store_n(&mailbox->is_asleep, false, __ATOMIC_SEQ_CST);
}
