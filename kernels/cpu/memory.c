/* How much more memory this process can touch before the kernel kills it. */
#include "kernels/cpu/cpu.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The names that one version of cgroups uses. The file cache counts as usage, but gives way. */
static const struct hierarchy {
    const char *marker, *root, *limit, *usage, *caches[2];
} hierarchies[] = {
    {"0::", "/sys/fs/cgroup", "memory.max", "memory.current", {"active_file ", "inactive_file "}},
    {":memory:",
     "/sys/fs/cgroup/memory",
     "memory.limit_in_bytes",
     "memory.usage_in_bytes",
     {"total_active_file ", "total_inactive_file "}},
};

/* The number after `key` at the start of a line, or `otherwise`. */
static int64_t read_number(const char *folder, const char *name, const char *key, int64_t otherwise)
{
    char path[PATH_MAX], line[256], *end;
    int64_t found = otherwise;
    FILE *file = snprintf(path, sizeof path, "%s/%s", folder, name) < PATH_MAX ? fopen(path, "re") : NULL;

    if (!file)
        return otherwise;
    while (fgets(line, sizeof line, file))
        if (strncmp(line, key, strlen(key)) == 0) {
            const int64_t number = strtoll(line + strlen(key), &end, 10);

            found = end > line + strlen(key) ? number : otherwise;
        }
    fclose(file);
    return found;
}

static int64_t group_room_bytes(const struct hierarchy *hierarchy, const char *folder)
{
    int64_t used = read_number(folder, hierarchy->usage, "", 0);

    for (size_t i = 0; i < SPX_COUNT_OF(hierarchy->caches); i++)
        used -= read_number(folder, "memory.stat", hierarchy->caches[i], 0);
    return read_number(folder, hierarchy->limit, "", INT64_MAX) - SPX_MAX_OF(used, 0);
}

/* The least room of a group and those above it, if this line of /proc/self/cgroup names one. */
static int64_t hierarchy_room_bytes(const struct hierarchy *hierarchy, const char *line)
{
    const char *marker = strstr(line, hierarchy->marker);
    const char *group = marker ? marker + strlen(hierarchy->marker) : NULL;
    int64_t least = INT64_MAX;
    char folder[PATH_MAX];

    if (!group)
        return least;
    snprintf(folder, sizeof folder, "%s%.*s", hierarchy->root, (int)strcspn(group, "\n"), group);
    for (char *below = folder + strlen(hierarchy->root), *end = strchr(below, '\0'); end;
         end = strrchr(below, '/')) {
        *end = '\0';
        const int64_t room = group_room_bytes(hierarchy, folder);
        least = SPX_MIN_OF(least, room);
    }
    return least;
}

size_t available_memory_bytes(void)
{
    const int64_t free_kib = sysconf(_SC_AVPHYS_PAGES) * sysconf(_SC_PAGESIZE) / 1024;
    int64_t least = 1024 * read_number("/proc", "meminfo", "MemAvailable:", free_kib);
    FILE *groups = fopen("/proc/self/cgroup", "re");
    char line[1024];

    while (groups && fgets(line, sizeof line, groups))
        for (size_t i = 0; i < SPX_COUNT_OF(hierarchies); i++) {
            const int64_t room = hierarchy_room_bytes(&hierarchies[i], line);

            least = SPX_MIN_OF(least, room);
        }
    if (groups)
        fclose(groups);
    return (size_t)SPX_MAX_OF(least, 0);
}
