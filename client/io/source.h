/* Bytes from a file or a pipe, decompressed, as a series of members. A file that is not a tar or zip archive
 * has one member. Nothing seeks, so pipes serve as well as files. */
#pragma once

#include "client/io/io.h"

struct source;

/* "-" is standard input. */
spx_status source_open(const char *path, const struct spx_progress *progress, struct source **source);
void source_close(struct source *source);

/* Moves to the next member, the first included. `name` is NULL after the last, and lasts until the next call.
 */
spx_status source_next(struct source *source, const char **name);

/* These two describe the current member. */
bool source_is_archive(const struct source *source);
bool source_starts_with(const struct source *source, const char *magic);

/* `got` is less than `bytes` only at the member's end. */
spx_status source_read(struct source *source, void *buffer, size_t bytes, size_t *got);

/* Reads to the file's end, where the checksums are. */
spx_status source_finish(struct source *source);
