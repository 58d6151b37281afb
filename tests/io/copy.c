/* io-copy IN OUT [DTYPE]: reads a file and writes it again, without a daemon. Prints the seconds that each
 * step took to standard error. */
#include "client/io/io.h"
#include "client/io/span.h"
#include "protocol/meta.h"

#include <stdio.h>
#include <time.h>

static double now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static spx_status copy(const char *from, const char *to, const struct spx_read_options *options)
{
    struct spx_data data = {0};
    const double start = now();
    spx_status status = spx_data_read(from, options, &data, NULL);
    const double read = now();

    if (status == SPX_OK)
        status = spx_data_write(to, &data, NULL);
    if (status == SPX_OK)
        fprintf(stderr, "{\"read\": %f, \"write\": %f}\n", read - start, now() - read);
    else
        fprintf(stderr, "%s\n", spx_error_message());
    spx_data_fini(&data);
    return status;
}

int main(int argc, char **argv)
{
    struct spx_read_options options = {.has_dtype = argc == 4};

    if (argc != 3 && argc != 4) {
        fputs("usage: io-copy IN OUT [DTYPE]\n", stderr);
        return 2;
    }
    if (options.has_dtype)
        options.dtype = (spx_dtype)span_find(span_of(argv[3]), spx_dtype_names);
    return copy(argv[1], argv[2], &options) != SPX_OK;
}
