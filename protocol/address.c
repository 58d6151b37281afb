/* Where daemons listen. */
#include "protocol/address.h"

#include "protocol/error.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

const char *setting(const char *name)
{
    const char *value = secure_getenv(name);

    return value && *value ? value : NULL;
}

spx_status address_of(const char *path, struct sockaddr_un *out)
{
    *out = (struct sockaddr_un){.sun_family = AF_UNIX};
    if (!*path || strlen(path) >= sizeof out->sun_path)
        return spx_fail(SPX_ERR_LIMIT, "a socket's path has 1 to %zu bytes, unlike \"%.300s\"",
                        sizeof out->sun_path - 1, path);
    memcpy(out->sun_path, path, strlen(path));
    return SPX_OK;
}

spx_status address_of_user_daemon(struct sockaddr_un *out)
{
    const char *runtime = setting("XDG_RUNTIME_DIR");
    char folder[PATH_MAX], path[PATH_MAX + 16];
    struct stat info;

    if (runtime)
        snprintf(folder, sizeof folder, "%s/spx", runtime);
    else
        snprintf(folder, sizeof folder, "/tmp/spx-%u", geteuid());
    if ((mkdir(folder, 0700) != 0 && errno != EEXIST) || lstat(folder, &info) != 0)
        return spx_fail(SPX_ERR_IO, "cannot make %.300s: %s", folder, strerror(errno));
    if (!S_ISDIR(info.st_mode) || info.st_uid != geteuid() || info.st_mode & 022)
        return spx_fail(SPX_ERR_DENIED,
                        "%.300s is not a folder of this user's alone; remove it, or set XDG_RUNTIME_DIR",
                        folder);
    snprintf(path, sizeof path, "%s/spx.sock", folder);
    return address_of(path, out);
}
