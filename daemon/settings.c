/* The command line and the environment. */
#include "daemon/settings.h"

#include "protocol/address.h"
#include "protocol/error.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>
#include <uv.h>

static const char usage[] =
    "Usage: spxd [OPTION]...\n"
    "Serve sparse linear algebra to local processes, until SIGTERM or spx-cli stop.\n"
    "\n"
    "  --socket PATH             listen here ($SPX_SOCKET; $XDG_RUNTIME_DIR/spx/spx.sock)\n"
    "  --socket-mode MODE        who may connect, in octal (600)\n"
    "  --state-dir DIR           keep published objects here ($SPX_STATE_DIR; $XDG_STATE_HOME/spx/HOST)\n"
    "  --backend auto|cuda|cpu   auto takes the GPUs if there are any ($SPX_BACKEND; auto)\n"
    "  --devices N,N...          run an actor on each of these devices (all)\n"
    "  --memory-limit SIZE       of each device, such as 512M or 8G (nearly all that is free)\n"
    "  --user-memory-limit SIZE  for one user on each device (the limit, less a reserve)\n"
    "  --user-pinned-limit SIZE  shared regions of one user (a quarter of host memory)\n"
    "  --exit-when-idle SECONDS  leave after so long without connections or volatile objects\n"
    "  --detach                  go into the background once ready, logging to the state folder\n"
    "  --no-cache                never recycle device memory, so that memory checkers see overruns\n"
    "  --fail-every N            make every Nth device allocation fail, to test clients\n"
    "  --help, --version\n";

static const struct option options[] = {
    {"socket", required_argument, NULL, 's'},
    {"socket-mode", required_argument, NULL, 'o'},
    {"state-dir", required_argument, NULL, 'd'},
    {"backend", required_argument, NULL, 'b'},
    {"devices", required_argument, NULL, 'g'},
    {"memory-limit", required_argument, NULL, 'm'},
    {"user-memory-limit", required_argument, NULL, 'u'},
    {"user-pinned-limit", required_argument, NULL, 'p'},
    {"exit-when-idle", required_argument, NULL, 'i'},
    {"detach", no_argument, NULL, 'D'},
    {"no-cache", no_argument, NULL, 'n'},
    {"fail-every", required_argument, NULL, 'f'},
    {"help", no_argument, NULL, 'h'},
    {"version", no_argument, NULL, 'V'},
    {0},
};

static spx_status parse_number(const char *text, int base, uint64_t most, uint64_t *out)
{
    char *end;

    errno = 0;
    *out = strtoull(text, &end, base);
    if (!isdigit((unsigned char)*text) || *end || errno || *out > most)
        return spx_fail(SPX_ERR_INVALID, "\"%s\" is not a number in range", text);
    return SPX_OK;
}

static spx_status parse_size(const char *text, size_t *out)
{
    static const char units[] = "KMGT";
    char *end;
    const double number = strtod(text, &end);
    const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
    const char *rest = unit ? end + 1 : end;
    const double size = number * (double)(UINT64_C(1) << (unit ? 10 * (unit - units + 1) : 0));

    if (!(size >= 1 && size < 0x1p62) || (*rest && strcasecmp(rest, "B") != 0 && strcasecmp(rest, "iB") != 0))
        return spx_fail(SPX_ERR_INVALID, "\"%s\" is not a size such as 512M or 8G", text);
    *out = (size_t)size;
    return SPX_OK;
}

static spx_status parse_devices(char *list, struct settings *out)
{
    uint64_t ordinal;

    for (out->ordinal_count = 0; list; out->ordinal_count++) {
        if (out->ordinal_count == SPX_MAX_DEVICES)
            return spx_fail(SPX_ERR_INVALID, "there can be at most %d devices", SPX_MAX_DEVICES);
        SPX_TRY(parse_number(strsep(&list, ","), 10, INT_MAX, &ordinal));
        out->ordinals[out->ordinal_count] = (int)ordinal;
    }
    return SPX_OK;
}

struct paths {
    const char *socket, *state_dir;
};

static spx_status apply(int option, char *argument, struct settings *out, struct paths *paths)
{
    uint64_t mode;

    switch (option) {
    case 's':
        paths->socket = argument;
        return SPX_OK;
    case 'o':
        SPX_TRY(parse_number(argument, 8, 0777, &mode));
        out->socket_mode = (mode_t)mode;
        return SPX_OK;
    case 'd':
        paths->state_dir = argument;
        return SPX_OK;
    case 'b':
        out->backend = argument;
        return SPX_OK;
    case 'g':
        return parse_devices(argument, out);
    case 'm':
        return parse_size(argument, &out->memory.limit_bytes);
    case 'u':
        return parse_size(argument, &out->memory.user_limit_bytes);
    case 'p':
        return parse_size(argument, &out->user_pinned_limit_bytes);
    case 'i':
        return parse_number(argument, 10, INT_MAX, &out->exit_when_idle_s);
    case 'D':
        out->detach = true;
        return SPX_OK;
    case 'n':
        out->memory.no_cache = true;
        return SPX_OK;
    case 'f':
        return parse_number(argument, 10, UINT64_MAX, &out->memory.fail_every);
    case 'h':
    case 'V':
        fputs(option == 'h' ? usage : "spxd " SPX_VERSION "\n", stdout);
        exit(EXIT_SUCCESS);
    default:
        return spx_fail(SPX_ERR_INVALID, "see spxd --help");
    }
}

/* The host's name is part of it, since nodes often share a home folder. */
static spx_status default_state_dir(char *out, size_t capacity)
{
    const char *state = setting("XDG_STATE_HOME");
    char home[PATH_MAX / 2];
    struct utsname host;

    if (uname(&host) != 0 || (!state && uv_os_homedir(home, &(size_t){sizeof home}) != 0))
        return spx_fail(SPX_ERR_IO, "there is no home folder to keep state in; pass --state-dir");
    snprintf(out, capacity, "%s%s/spx/%s", state ? state : home, state ? "" : "/.local/state", host.nodename);
    return SPX_OK;
}

spx_status settings_parse(int argc, char **argv, struct settings *out)
{
    const size_t host_bytes = (size_t)uv_get_total_memory();
    struct paths paths = {setting("SPX_SOCKET"), setting("SPX_STATE_DIR")};

    *out = (struct settings){.socket_mode = 0600,
                             .backend = setting("SPX_BACKEND") ? setting("SPX_BACKEND") : "auto",
                             .user_pinned_limit_bytes = host_bytes / 4,
                             .pinned_limit_bytes = host_bytes / 2};
    for (int option; (option = getopt_long(argc, argv, "h", options, NULL)) != -1;)
        SPX_TRY(apply(option, optarg, out, &paths));
    if (optind < argc)
        return spx_fail(SPX_ERR_INVALID, "\"%s\" is no option; see spxd --help", argv[optind]);
    SPX_TRY(paths.socket ? address_of(paths.socket, &out->address) : address_of_user_daemon(&out->address));
    if (!paths.state_dir)
        return default_state_dir(out->state_dir, sizeof out->state_dir);
    snprintf(out->state_dir, sizeof out->state_dir, "%s", paths.state_dir);
    return SPX_OK;
}
