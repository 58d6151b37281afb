/* Passing jobs between threads, without locks. */
#pragma once

#include "daemon/job.h"

/* Oldest first, for one thread. */
struct job_list {
    struct job *first, *last;
};

static inline void job_list_append(struct job_list *list, struct job *job)
{
    job->next = NULL;
    *(list->first ? &list->last->next : &list->first) = job;
    list->last = job;
}

static inline struct job *job_list_take(struct job_list *list)
{
    struct job *job = list->first;

    if (job)
        list->first = job->next;
    return job;
}

/* How any thread wakes one that may be asleep. */
struct doorbell {
    alignas(CACHE_LINE) bool is_asleep;
    bool has_news; /* of something other than jobs */
    void (*wake)(void *argument);
    void *wake_argument;
};

void doorbell_bring_news(struct doorbell *doorbell);
bool doorbell_take_news(struct doorbell *doorbell);

/* Before sleeping, the owner sets this and then looks at its news and its mailboxes once more. */
void doorbell_set_asleep(struct doorbell *doorbell, bool is_asleep);

enum { MAILBOX_SLOTS = 4096 };

/* From one thread to one other. */
struct mailbox {
    alignas(CACHE_LINE) struct doorbell *reader;
    uint64_t sent, announced, room_end;
    struct job_list overflow;

    alignas(CACHE_LINE) uint64_t received;
    alignas(CACHE_LINE) uint64_t received_told;

    alignas(CACHE_LINE) uintptr_t slots[MAILBOX_SLOTS]; /* a job, and in the lowest bit which lap it is of */
};

/* The reader may see the job at once; with the second, not before the next flush. */
void mailbox_send(struct mailbox *mailbox, struct job *job);
void mailbox_send_at_flush(struct mailbox *mailbox, struct job *job);

/* Wakes the reader for what was sent. False if some is still waiting for room, so that this must be repeated.
 */
bool mailbox_flush(struct mailbox *mailbox);

/* Takes up to `most` jobs, oldest first. */
size_t mailbox_receive(struct mailbox *mailbox, struct job **out, size_t most);
bool mailbox_has_mail(const struct mailbox *mailbox);
