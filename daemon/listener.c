/* The listening socket. */
#include "daemon/listener.h"

#include "protocol/error.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <unistd.h>

spx_status listener_claim(struct listener *listener, const struct settings *settings)
{
    const char *path = settings->address.sun_path;
    char lock_path[sizeof settings->address.sun_path + 8];
    struct stat info;

    snprintf(lock_path, sizeof lock_path, "%s.lock", path);
    listener->lock = open(lock_path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (listener->lock < 0)
        return spx_fail(SPX_ERR_IO, "cannot listen on %s: %s", path, strerror(errno));
    if (flock(listener->lock, LOCK_EX | LOCK_NB) != 0)
        return spx_fail(SPX_ERR_DENIED, "another spxd listens on %s", path);
    if (lstat(path, &info) == 0 && (!S_ISSOCK(info.st_mode) || unlink(path) != 0))
        return spx_fail(SPX_ERR_IO, "%s is in the way of the socket", path);
    return SPX_OK;
}

spx_status listener_listen(struct listener *listener, const struct settings *settings)
{
    const char *path = settings->address.sun_path;

    listener->socket = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (listener->socket < 0 ||
        bind(listener->socket, (const struct sockaddr *)&settings->address, sizeof settings->address) != 0 ||
        !realpath(path, listener->path) || chmod(path, settings->socket_mode) != 0 ||
        listen(listener->socket, SOMAXCONN) != 0)
        return spx_fail(SPX_ERR_IO, "cannot listen on %s: %s", path, strerror(errno));
    return SPX_OK;
}

void listener_withdraw(struct listener *listener)
{
    if (*listener->path)
        unlink(listener->path);
    if (listener->socket >= 0)
        close(listener->socket);
    *listener->path = '\0';
    listener->socket = -1;
}

void listener_fini(struct listener *listener)
{
    listener_withdraw(listener);
    if (listener->lock >= 0)
        close(listener->lock);
}
