/* How many cores there are to poll on. */
#include "protocol/polling.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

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
