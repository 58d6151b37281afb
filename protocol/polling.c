/* Whether polling pays, and how many cores there are to poll on. */
#include "protocol/polling.h"

#include "protocol/meta.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SPIN_NS (25 * NS_PER_US)
#define SHARED_YIELD_NS (4 * NS_PER_US) /* a longer one has let another thread run */
#define SLOW_YIELD_NS (500 * NS_PER_US) /* and this one a thread that does not yield */
#define TIME_SLICE_NS (4 * NS_PER_MS)
#define FORGIVEN_NS (200 * NS_PER_MS)
#define LOOK_EVERY_NS (500 * NS_PER_US)
enum { PENALTY = 32 }; /* so slow yields take at most one part in so many of a thread's time */

static _Thread_local int64_t shares_core_until_ns, penalty_ends_ns;

void poll_pause(int64_t waited_ns)
{
    if (waited_ns <= SPIN_NS && !shares_core_until_ns) {
        cpu_relax();
        return;
    }

    const int64_t start_ns = clock_ns();
    sched_yield();
    const int64_t lost_ns = clock_ns() - start_ns;

    if (lost_ns > SHARED_YIELD_NS)
        shares_core_until_ns = start_ns + NS_PER_MS;
    else if (start_ns > shares_core_until_ns)
        shares_core_until_ns = 0;
    if (lost_ns > SLOW_YIELD_NS)
        penalty_ends_ns =
            SPX_MAX_OF(penalty_ends_ns, start_ns) + PENALTY * SPX_MIN_OF(lost_ns, TIME_SLICE_NS);
}

/* Reads the first line that starts with `prefix`, without its newline. */
static int read_line(const char *path, const char *prefix, char *line, int capacity)
{
    FILE *file = fopen(path, "re");
    int found = 0;

    if (!file)
        return 0;
    while (!found && fgets(line, capacity, file))
        found = strncmp(line, prefix, strlen(prefix)) == 0;
    fclose(file);
    if (found)
        line[strcspn(line, "\n")] = '\0';
    return found;
}

static long quota_cores(const char *group)
{
    char path[PATH_MAX], line[64], *end;

    snprintf(path, sizeof path, "/sys/fs/cgroup%s/cpu.max", group);
    if (!read_line(path, "", line, sizeof line))
        return INT_MAX;

    const long quota = strtol(line, &end, 10), period = strtol(end, NULL, 10);
    return quota > 0 && period > 0 ? (quota + period - 1) / period : INT_MAX;
}

int usable_cores(void)
{
    char line[1024];
    cpu_set_t set;
    long cores = sched_getaffinity(0, sizeof set, &set) == 0 ? CPU_COUNT(&set) : CPU_SETSIZE;

    if (!read_line("/proc/self/cgroup", "0::", line, sizeof line))
        return (int)cores;
    for (char *group = line + 3, *end = group + strlen(group); end; end = strrchr(group, '/')) {
        *end = '\0';
        const long quota = quota_cores(group);
        cores = quota < cores ? quota : cores;
    }
    return (int)cores;
}

/* Linux counts the threads that could run at this moment, before the slash. */
static bool has_idle_cores(void)
{
    static _Thread_local int cores;
    char line[128];

    cores = cores ? cores : usable_cores();
    if (!read_line("/proc/loadavg", "", line, sizeof line))
        return false;
    line[strcspn(line, "/")] = '\0';

    const char *runnable = strrchr(line, ' ');
    return runnable && 2 * strtol(runnable, NULL, 10) <= cores;
}

bool poll_pays(void)
{
    static _Thread_local int64_t next_look_ns;

    if (!penalty_ends_ns)
        return true;

    const int64_t now_ns = clock_ns();
    if (penalty_ends_ns - now_ns >= FORGIVEN_NS && now_ns >= next_look_ns) {
        next_look_ns = now_ns + LOOK_EVERY_NS;
        penalty_ends_ns = has_idle_cores() ? 0 : penalty_ends_ns;
    }
    penalty_ends_ns = penalty_ends_ns < now_ns ? 0 : penalty_ends_ns;
    return penalty_ends_ns - now_ns < FORGIVEN_NS;
}
