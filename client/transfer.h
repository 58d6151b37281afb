/* Dense arrays to and from ordinary memory, as parts of longer calls. */
#pragma once

#include "client/client.h"

struct host_array {
    spx_object *array;
    void *data;
    size_t size;
};

/* Downloads dense arrays of one client together, which waits once instead of for each. */
spx_status transfer_down(const struct host_array *arrays, size_t count);

/* `is_part`: wait for room even in a non-blocking client. */
spx_status transfer_up(spx_client *client, spx_object **out, const spx_meta *meta, const void *data,
                       bool is_part, spx_future *done);
