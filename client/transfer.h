/* Dense arrays to and from ordinary memory, as parts of longer calls. */
#pragma once

#include "client/client.h"

/* `is_part`: wait for room even in a non-blocking client. */
spx_status transfer_up(spx_client *client, spx_object **out, const spx_meta *meta, const void *data,
                       bool is_part, spx_future *done);
