/* Reading and writing files, with a progress bar on standard error if that is a terminal and the wait is
 * long. */
#pragma once

#include "client/io/io.h"

spx_status progress_read(const char *path, struct spx_read_options options, struct spx_data *data,
                         struct spx_file_info *info);
spx_status progress_write(const char *path, const struct spx_data *data);
