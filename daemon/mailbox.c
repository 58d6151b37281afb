/* A mailbox is a ring of pointers and not a list, because a miss in another core's cache costs a tenth of a
 * request, and the misses along a list come one after the other. */
#include "daemon/mailbox.h"

static void ring_doorbell(struct doorbell *doorbell)
{
    if (__atomic_load_n(&doorbell->is_asleep, __ATOMIC_SEQ_CST) &&
        __atomic_exchange_n(&doorbell->is_asleep, false, __ATOMIC_SEQ_CST))
        doorbell->wake(doorbell->wake_argument);
}

void doorbell_bring_news(struct doorbell *doorbell)
{
    __atomic_store_n(&doorbell->has_news, true, __ATOMIC_SEQ_CST);
    ring_doorbell(doorbell);
}

bool doorbell_take_news(struct doorbell *doorbell)
{
    return __atomic_load_n(&doorbell->has_news, __ATOMIC_SEQ_CST) &&
           __atomic_exchange_n(&doorbell->has_news, false, __ATOMIC_SEQ_CST);
}

void doorbell_set_asleep(struct doorbell *doorbell, bool is_asleep)
{
    __atomic_store_n(&doorbell->is_asleep, is_asleep, __ATOMIC_SEQ_CST);
}

static uintptr_t lap_of(uint64_t position)
{
    return (position / MAILBOX_SLOTS + 1) % 2;
}

static bool has_room(struct mailbox *mailbox)
{
    if (mailbox->sent == mailbox->room_end)
        mailbox->room_end = __atomic_load_n(&mailbox->received_told, __ATOMIC_ACQUIRE) + MAILBOX_SLOTS;
    return mailbox->sent < mailbox->room_end;
}

static void put(struct mailbox *mailbox, struct job *job)
{
    const uint64_t position = mailbox->sent++;

    __atomic_store_n(&mailbox->slots[position % MAILBOX_SLOTS], (uintptr_t)job | lap_of(position),
                     __ATOMIC_RELEASE);
}

void mailbox_send(struct mailbox *mailbox, struct job *job)
{
    if (!mailbox->overflow.first && has_room(mailbox))
        put(mailbox, job);
    else
        mailbox_send_at_flush(mailbox, job);
}

void mailbox_send_at_flush(struct mailbox *mailbox, struct job *job)
{
    job_list_append(&mailbox->overflow, job);
}

bool mailbox_flush(struct mailbox *mailbox)
{
    while (mailbox->overflow.first && has_room(mailbox))
        put(mailbox, job_list_take(&mailbox->overflow));
    if (mailbox->announced != mailbox->sent) {
        /* Its full barrier keeps the slots' stores before the look at the doorbell. */
        __atomic_exchange_n(&mailbox->announced, mailbox->sent, __ATOMIC_SEQ_CST);
        ring_doorbell(mailbox->reader);
    }
    return !mailbox->overflow.first;
}

static struct job *peek(const struct mailbox *mailbox)
{
    const uintptr_t slot =
        __atomic_load_n(&mailbox->slots[mailbox->received % MAILBOX_SLOTS], __ATOMIC_SEQ_CST);

    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    return slot % 2 == lap_of(mailbox->received) ? (struct job *)(slot - slot % 2) : NULL;
}

bool mailbox_has_mail(const struct mailbox *mailbox)
{
    return peek(mailbox) != NULL;
}

size_t mailbox_receive(struct mailbox *mailbox, struct job **out, size_t most)
{
    size_t count = 0;

    for (; count < most && (out[count] = peek(mailbox)); count++)
        if (++mailbox->received % (MAILBOX_SLOTS / 4) == 0)
            __atomic_store_n(&mailbox->received_told, mailbox->received, __ATOMIC_RELEASE);
    return count;
}
