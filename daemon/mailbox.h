/* Lists of jobs, and a lock-free mailbox of them with many senders and one reader. */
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

/* What one thread has gathered to send at once, newest first. */
struct parcel {
    struct job *newest, *oldest;
};

static inline void parcel_add(struct parcel *parcel, struct job *job)
{
    job->next = parcel->newest;
    parcel->oldest = parcel->newest ? parcel->oldest : job;
    parcel->newest = job;
}

struct mailbox {
    alignas(CACHE_LINE) struct job *newest;
    bool has_news; /* of something other than jobs */
    bool is_asleep;
    void (*wake)(void *argument);
    void *wake_argument;
};

/* Both wake the reader if it sleeps. */
void mailbox_send(struct mailbox *mailbox, struct parcel *parcel);
void mailbox_send_news(struct mailbox *mailbox);

/* Takes all the jobs, oldest first, linked by `next`. */
struct job *mailbox_receive(struct mailbox *mailbox);
bool mailbox_receive_news(struct mailbox *mailbox);

/* Brackets the reader's sleep. It must not sleep if this returns false. */
bool mailbox_begin_sleep(struct mailbox *mailbox);
void mailbox_end_sleep(struct mailbox *mailbox);
