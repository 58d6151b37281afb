/* What a file's name says about it. */
#pragma once

#include "protocol/spx_types.h"

enum file_format { FILE_UNNAMED, FILE_UNKNOWN, FILE_MTX, FILE_NPY, FILE_NPZ, FILE_EDGES, FILE_TABLE };

struct file_name {
    enum file_format format; /* FILE_UNNAMED without any extension */
    char separator;          /* of an edge list's or a table's columns */
    const char *compression; /* libarchive's name for it, or NULL */
};

struct file_name file_name_split(const char *path);

/* Puts `path` in front of the message of a failed `status`. */
spx_status in_file(const char *path, spx_status status);
