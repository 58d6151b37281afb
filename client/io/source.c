/* descriptor -> zlib (gzip) -> libarchive (other compressions) -> libarchive (containers).
 * A layer passes on what it does not recognise. libarchive alone would skip gzip's checksum, and would stop
 * at the end of a tar archive, short of any other compression's. */
#include "client/io/source.h"

#include "protocol/error.h"
#include "protocol/meta.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#define BLOCK_BYTES (256 << 10)
#define ZIP_END_BYTES 22

struct source {
    gzFile file;
    struct archive *stream, *container;
    bool stream_ended, is_zip;
    spx_status failure; /* of a lower layer, which has set the message */
    struct spx_progress progress;
    int64_t file_bytes;
    char head[8]; /* the member's first bytes */
    size_t head_bytes, head_taken;
    char tail[1024]; /* the stream's latest bytes */
    char block[BLOCK_BYTES];
};

static spx_status refuse_damaged(const char *cause)
{
    return spx_fail(SPX_ERR_FORMAT, "the file is truncated or corrupt (%s)", cause ? cause : "bad data");
}

static spx_status layer_failure(struct source *source, struct archive *layer)
{
    if (source->failure == SPX_OK)
        source->failure = refuse_damaged(archive_error_string(layer));
    return source->failure;
}

static la_ssize_t pull_file(struct archive *reader, void *context, const void **block)
{
    struct source *source = context;
    const int got = gzread(source->file, source->block, BLOCK_BYTES);
    int code = Z_OK;

    (void)reader;
    gzerror(source->file, &code);
    if (code == Z_ERRNO)
        source->failure = spx_fail(SPX_ERR_IO, "cannot read: %m");
    else if (code != Z_OK)
        source->failure = refuse_damaged(code == Z_BUF_ERROR ? "gzip data ends early" : "bad gzip data");
    else if (source->progress.report)
        source->progress.report(source->progress.context,
                                source->file_bytes ? gzoffset(source->file) : gztell(source->file),
                                source->file_bytes);
    *block = source->block;
    return code == Z_OK ? got : ARCHIVE_FATAL;
}

static void keep_tail(struct source *source, const char *block, size_t bytes)
{
    const size_t fresh = SPX_MIN_OF(bytes, sizeof source->tail), kept = sizeof source->tail - fresh;

    memmove(source->tail, source->tail + fresh, kept);
    memcpy(source->tail + kept, block + bytes - fresh, fresh);
}

static la_ssize_t pull_stream(struct archive *reader, void *context, const void **block)
{
    struct source *source = context;
    size_t bytes = 0;
    la_int64_t offset = 0;
    const int code =
        source->stream_ended ? ARCHIVE_EOF : archive_read_data_block(source->stream, block, &bytes, &offset);

    (void)reader;
    source->stream_ended = code != ARCHIVE_OK;
    if (code < ARCHIVE_OK) {
        layer_failure(source, source->stream);
        return ARCHIVE_FATAL;
    }
    if (bytes > 0)
        keep_tail(source, *block, bytes);
    return (la_ssize_t)bytes;
}

static spx_status open_file(struct source *source, const char *path)
{
    const bool standard = strcmp(path, "-") == 0 || strcmp(path, "/dev/stdin") == 0;
    const int fd = standard ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;

    if (fd < 0)
        return spx_fail(SPX_ERR_IO, "cannot open: %m");
    if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
        source->file_bytes = status.st_size;
    source->file = gzdopen(fd, "rb");
    if (!source->file) {
        close(fd);
        return spx_fail(SPX_ERR_NO_MEMORY, "no memory to read a file");
    }
    gzbuffer(source->file, BLOCK_BYTES / 4);
    return SPX_OK;
}

static spx_status open_layer(struct source *source, struct archive *layer, archive_read_callback *pull)
{
    archive_read_support_format_raw(layer);
    archive_read_support_format_empty(layer);
    return archive_read_open(layer, source, NULL, pull, NULL) == ARCHIVE_OK ? source->failure
                                                                            : layer_failure(source, layer);
}

static spx_status open_layers(struct source *source)
{
    struct archive_entry *entry = NULL;

    source->stream = archive_read_new();
    source->container = archive_read_new();
    if (!source->stream || !source->container)
        return spx_fail(SPX_ERR_NO_MEMORY, "no memory to read a file");
    archive_read_support_filter_bzip2(source->stream);
    archive_read_support_filter_xz(source->stream);
    archive_read_support_filter_zstd(source->stream);
    archive_read_support_format_tar(source->container);
    archive_read_support_format_zip_streamable(source->container);
    SPX_TRY(open_layer(source, source->stream, pull_file));
    const int code = archive_read_next_header(source->stream, &entry);

    if (code != ARCHIVE_OK)
        return code == ARCHIVE_EOF ? spx_fail(SPX_ERR_FORMAT, "the file is empty")
                                   : layer_failure(source, source->stream);
    return open_layer(source, source->container, pull_stream);
}

spx_status source_open(const char *path, const struct spx_progress *progress, struct source **source)
{
    struct source *opened = calloc(1, sizeof *opened);

    if (!opened)
        return spx_fail(SPX_ERR_NO_MEMORY, "no memory to read a file");
    opened->progress = *progress;
    spx_status status = open_file(opened, path);

    if (status == SPX_OK)
        status = open_layers(opened);
    if (status == SPX_OK)
        *source = opened;
    else
        source_close(opened);
    return status;
}

void source_close(struct source *source)
{
    if (!source)
        return;
    archive_read_free(source->container);
    archive_read_free(source->stream);
    gzclose(source->file);
    free(source);
}

spx_status source_next(struct source *source, const char **name)
{
    struct archive_entry *entry = NULL;
    const int code = archive_read_next_header(source->container, &entry);

    *name = NULL;
    if (code == ARCHIVE_EOF)
        return source->failure;
    /* A warning is about the spelling of a name. */
    if (code != ARCHIVE_OK && code != ARCHIVE_WARN)
        return layer_failure(source, source->container);
    *name = archive_entry_pathname(entry) ? archive_entry_pathname(entry) : "";
    source->is_zip = archive_format(source->container) == ARCHIVE_FORMAT_ZIP;
    source->head_bytes = source->head_taken = 0;
    return source_read(source, source->head, sizeof source->head, &source->head_bytes);
}

bool source_is_archive(const struct source *source)
{
    return archive_format(source->container) != ARCHIVE_FORMAT_RAW;
}

bool source_starts_with(const struct source *source, const char *magic)
{
    return source->head_bytes >= strlen(magic) && memcmp(source->head, magic, strlen(magic)) == 0;
}

spx_status source_read(struct source *source, void *buffer, size_t bytes, size_t *got)
{
    size_t done = SPX_MIN_OF(bytes, source->head_bytes - source->head_taken);

    memmove(buffer, source->head + source->head_taken, done);
    source->head_taken += done;
    for (la_ssize_t step = 1; done < bytes && step > 0; done += (size_t)step) {
        step = archive_read_data(source->container, (char *)buffer + done, bytes - done);
        if (step < 0)
            return layer_failure(source, source->container);
    }
    *got = done;
    return source->failure;
}

spx_status source_finish(struct source *source)
{
    const void *block = NULL;

    while (!source->stream_ended)
        pull_stream(NULL, source, &block);
    SPX_TRY(source->failure);
    if (source->is_zip && !memmem(source->tail, sizeof source->tail - ZIP_END_BYTES + 4, "PK\5\6", 4))
        return refuse_damaged("the zip directory has no end");
    return SPX_OK;
}
