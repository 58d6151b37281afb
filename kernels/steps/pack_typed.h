/* Moving packs. `first` is a multiple of PACK, and n is PACK except at the end of an array.
 * An input is read; an output is opened, filled and closed. */

enum { PACK = PACK_BYTES / sizeof(value) };

#ifdef __CUDACC__

struct pack {
    value lane[PACK];
};

STEP void make_room(struct pack *)
{
}

STEP void open_pack(struct pack *, const void *, int64_t)
{
}

STEP void read_pack(struct pack *pack, const void *array, int64_t first, int n)
{
    const value *from = (const value *)array + first;

    if (n == PACK) {
        const uint4 bits = *(const uint4 *)from;

        memcpy((void *)pack, &bits, sizeof bits);
    } else {
        FOR_LANES (k, n)
            pack->lane[k] = from[k];
    }
}

STEP void close_pack(const struct pack *pack, void *array, int64_t first, int n)
{
    value *to = (value *)array + first;
    uint4 bits;

    if (n == PACK) {
        memcpy(&bits, pack, sizeof bits);
        *(uint4 *)to = bits;
    } else {
        FOR_LANES (k, n)
            to[k] = pack->lane[k];
    }
}

/* Indices are read before anything that they lead to, so that all those loads overlap. */
struct index_pack {
    bool exist;
    int32_t lane[PACK];
};

STEP void read_indices(struct index_pack *pack, const int32_t *array, int64_t first, int n)
{
    pack->exist = array;
    FOR_LANES (k, array ? n : 0)
        pack->lane[k] = array[first + k];
}

#else

/* A CPU works on the array itself, and needs the room only for elements that are not consecutive there. It
 * repeats a value a whole stroke at a time, which may pass the pack's end. */
enum { STROKE = 32 / sizeof(value) };

struct pack {
    value *lane;
    value room[PACK + STROKE];
};

STEP void make_room(struct pack *pack)
{
    pack->lane = pack->room;
}

STEP void open_pack(struct pack *pack, const void *array, int64_t first)
{
    pack->lane = (value *)array + first;
}

#define read_pack(pack, array, first, n) open_pack(pack, array, first)
#define close_pack(pack, array, first, n)

struct index_pack {
    bool exist;
    const int32_t *lane;
};

#define read_indices(pack, array, first, n)                                                                  \
    (*(pack) = (struct index_pack){array, (array) ? (array) + (first) : NULL})

#endif

STEP void read_strided(struct pack *pack, const value *from, int64_t stride, int n)
{
    make_room(pack);
    if (stride == 0) {
        const value only = *from;

        FOR_LANES (k, n)
            pack->lane[k] = only;
    } else if (stride == 1) {
        FOR_LANES (k, n)
            pack->lane[k] = from[k];
    } else {
        FOR_LANES (k, n)
            pack->lane[k] = from[k * stride];
    }
}

/* Divides once for the pack, and counts from there. */
STEP void read_lines(struct pack *pack, const struct view *view, int64_t first, int n)
{
    const int64_t lines = first / view->line_length;
    const int64_t plane = lines < view->plane_lines ? 0 : lines / view->plane_lines;
    int32_t i = (int32_t)(first - lines * view->line_length),
            j = (int32_t)(lines - plane * view->plane_lines);
    const value *line = (const value *)view->data + plane * view->plane_stride + j * view->line_stride;

    if (n <= view->line_length - i) {
        read_strided(pack, line + i * view->element_stride, view->element_stride, n);
        return;
    }
    make_room(pack);
    FOR_LANES (k, n) {
        if (i == view->line_length) {
            i = 0;
            j = j + 1 < view->plane_lines ? j + 1 : 0;
            line += j ? view->line_stride : view->plane_stride - (view->plane_lines - 1) * view->line_stride;
        }
        pack->lane[k] = line[i++ * view->element_stride];
#ifndef __CUDACC__
        if (view->element_stride == 0) { /* the rest of the line is the same value, which vectors can store */
            const int more = view->line_length - i < n - 1 - k ? view->line_length - i : n - 1 - k;
            value stroke[STROKE];

            for (int m = 0; m < STROKE; m++)
                stroke[m] = *line;
            for (int m = 1; m <= more; m += STROKE)
                memcpy(&pack->lane[k + m], stroke, sizeof stroke);
            i += more;
            k += more;
        }
#endif
    }
}

STEP void read_view(struct pack *pack, const struct view *view, int64_t first, int n)
{
    if (view->line_length)
        read_lines(pack, view, first, n);
    else if (view->element_stride)
        read_pack(pack, view->data, first, n);
    else
        read_strided(pack, (const value *)view->data, 0, n);
}
