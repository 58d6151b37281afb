/* What a thread needs to decide between polling and sleeping. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#define NS_PER_US INT64_C(1000)
#define NS_PER_MS INT64_C(1000000)
#define NS_PER_S INT64_C(1000000000)
#define CACHE_LINE 64

static inline int64_t clock_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * NS_PER_S + now.tv_nsec;
}

/* One turn of a polling loop. */
static inline void cpu_relax(void)
{
#ifdef __x86_64__
    __builtin_ia32_pause();
#endif
}

/* The same, after polling for so long. A wake-up often puts a thread on its waker's core, where the one that
 * polls would keep out the very thread that it waits for, so this soon starts to yield. */
void poll_pause(int64_t waited_ns);

/* False for a while after this thread's yields have lost it the core to a busy process, or until half the
 * cores are idle. A thread that sleeps gets the core back as soon as it is woken; one that yields waits out
 * the other's whole time slice. */
bool poll_pays(void);

/* The cores that this process may use, after its affinity and its cgroup's quota. */
int usable_cores(void);
