/* Whether neighbouring rows seldom have neighbouring columns. For a lane. */
#pragma once

#include "kernels/cuda/stream.cuh"

spx_status find_scatter(context *context, const pattern &a, bool *is_scattered);
