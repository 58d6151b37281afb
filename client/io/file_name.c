/* The table of extensions. */
#include "client/io/file_name.h"

#include "client/io/span.h"
#include "protocol/error.h"
#include "protocol/meta.h"

static const struct {
    const char *extension, *name;
} compressions[] = {{".gz", "gzip"}, {".bz2", "bzip2"}, {".xz", "xz"}, {".zst", "zstd"}};

static const struct {
    const char *extension;
    enum file_format format;
    char separator;
} formats[] = {
    {".mtx", FILE_MTX},        {".mm", FILE_MTX},           {".npy", FILE_NPY},
    {".npz", FILE_NPZ},        {".edges", FILE_EDGES, ' '}, {".el", FILE_EDGES, ' '},
    {".txt", FILE_TABLE, ' '}, {".csv", FILE_TABLE, ','},   {".tsv", FILE_TABLE, '\t'},
};

struct file_name file_name_split(const char *path)
{
    struct span name = span_base_name(span_of(path));
    struct file_name parts = {.format = span_has(name, '.') ? FILE_UNKNOWN : FILE_UNNAMED};

    for (size_t i = 0; i < SPX_COUNT_OF(compressions) && !parts.compression; i++)
        if (span_drop_suffix(&name, compressions[i].extension))
            parts.compression = compressions[i].name;
    for (size_t i = 0; i < SPX_COUNT_OF(formats); i++)
        if (span_drop_suffix(&name, formats[i].extension))
            return (struct file_name){formats[i].format, formats[i].separator, parts.compression};
    return parts;
}

/* A long path loses its start, so that the cause still fits the message. */
spx_status in_file(const char *path, spx_status status)
{
    const size_t length = strlen(path), shown = SPX_MIN_OF(length, SPX_MESSAGE_BYTES / 3);

    if (status == SPX_OK)
        return status;
    return spx_fail(status, "%s%s: %s", shown < length ? "..." : "", path + length - shown,
                    spx_error_message());
}
