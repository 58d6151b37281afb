/* The kernels that every backend shares. */
#pragma once

#include "kernels/task.h"

extern const struct kernel upload_kernel, write_kernel, read_kernel, share_contents_kernel;
extern const struct kernel merge_kernel;
