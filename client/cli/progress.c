/* The progress bar. */
#include "client/cli/progress.h"

#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define FIRST_DRAW_S 0.5
#define REDRAW_S 0.1
#define ERASE_LINE "\r\033[K"

struct bar {
    const char *verb;
    double due_s;
    bool drawn;
};

static double now_s(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

/* Only reading a pipe has no total, and it counts bytes. */
static void draw(void *context, int64_t done, int64_t total)
{
    static const char full[] = "##############################";
    const int width = sizeof full - 1;
    struct bar *bar = context;

    if (now_s() < bar->due_s)
        return;
    if (total > 0)
        fprintf(stderr, ERASE_LINE "%s [%-*.*s] %3d%%", bar->verb, width, (int)(width * done / total), full,
                (int)(100 * done / total));
    else
        fprintf(stderr, ERASE_LINE "%s: %.0f MB", bar->verb, (double)done * 1e-6);
    bar->due_s = now_s() + REDRAW_S;
    bar->drawn = true;
}

/* A file that is the terminal itself gets no bar. */
static struct spx_progress bar_begin(struct bar *bar, const char *verb, const char *path, int descriptor)
{
    const bool wanted = isatty(STDERR_FILENO) && !(strcmp(path, "-") == 0 && isatty(descriptor));

    *bar = (struct bar){verb, now_s() + FIRST_DRAW_S};
    return (struct spx_progress){wanted ? draw : NULL, bar};
}

static spx_status bar_end(const struct bar *bar, spx_status status)
{
    if (bar->drawn)
        fputs(ERASE_LINE, stderr);
    return status;
}

spx_status progress_read(const char *path, struct spx_read_options options, struct spx_data *data,
                         struct spx_file_info *info)
{
    struct bar bar;

    options.progress = bar_begin(&bar, "reading", path, STDIN_FILENO);
    return bar_end(&bar, spx_data_read(path, &options, data, info));
}

spx_status progress_write(const char *path, const struct spx_data *data)
{
    struct bar bar;
    const struct spx_progress progress = bar_begin(&bar, "writing", path, STDOUT_FILENO);

    return bar_end(&bar, spx_data_write(path, data, progress.report ? &progress : NULL));
}
