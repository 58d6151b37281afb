/* A snapshot's file: a header, then its arrays as they lie on the device. docs/store.md has the format. */
#pragma once

#include "daemon/snapshot.h"

/* An array on a device. A snapshot has three: offsets, columns and values; or nothing, nothing and elements.
 */
struct section {
    void *data;
    size_t size;
};
enum { SECTIONS = 3 };

/* Both are for lanes. Reading verifies the checksum. */
spx_status snapshot_file_write(struct snapshot *snapshot, struct context *context,
                               const struct section *sections);
spx_status snapshot_file_read(const struct snapshot *snapshot, struct context *context,
                              const struct section *sections);

/* Sets the listing, group, checksum and orientation. */
spx_status snapshot_file_read_header(int file, struct snapshot *out);
