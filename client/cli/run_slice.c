/* slice and paste, whose ranges are written as in Python: 10:20,::2 */
#include "client/cli/handlers.h"
#include "protocol/error.h"

#include <inttypes.h>
#include <stdlib.h>

enum { START, STOP, STEP, PARTS };

struct written_range {
    int64_t parts[PARTS];
    bool is_given[PARTS];
    int count; /* 1 for a plain index */
};

/* Moves *text to the comma or the end. Numbers saturate, which is how a range treats them anyway. */
static bool take_range(const char **text, struct written_range *out)
{
    *out = (struct written_range){.parts[STEP] = 1};
    do {
        const char *first = *text + (out->count > 0);
        const int64_t number = strtoll(first, (char **)text, 10);

        if ((out->is_given[out->count] = *text != first))
            out->parts[out->count] = SPX_MAX_OF(number, -INT64_MAX);
    } while (++out->count < PARTS && **text == ':');
    return (!**text || **text == ',') && out->parts[STEP] != 0 && (out->count > 1 || out->is_given[START]);
}

static int64_t bound_of(const struct written_range *written, int part, int64_t extent)
{
    const bool falls = written->parts[STEP] < 0;
    const int64_t least = -falls, most = extent - falls, given = written->parts[part];

    if (!written->is_given[part])
        return (part == STOP) == falls ? least : most;
    return SPX_MIN_OF(SPX_MAX_OF(given < 0 ? given + extent : given, least), most);
}

static spx_status resolve(const struct written_range *written, int64_t extent, spx_range *out)
{
    const int64_t start = bound_of(written, START, extent), step = written->parts[STEP],
                  index = written->parts[START];
    const int64_t distance = (bound_of(written, STOP, extent) - start) * (step < 0 ? -1 : 1);

    if (written->count == 1 && (index < -extent || index >= extent))
        return spx_fail(SPX_ERR_INDEX, "--at has %" PRId64 ", for an axis of %" PRId64, index, extent);
    *out = written->count == 1
               ? (spx_range){start, 1, 0}
               : (spx_range){start, distance > 0 ? (distance - 1) / llabs(step) + 1 : 0, step};
    return SPX_OK;
}

/* The axes that are left out are taken whole. */
static spx_status parse_ranges(const struct job *job, spx_range *out)
{
    const spx_meta *meta = spx_object_meta(job->in[0]);
    const char *typed = job->values[FLAG_AT].text, *text = typed;
    struct written_range written;

    for (int axis = 0; axis < meta->ndim; axis++) {
        out[axis] = (spx_range){0, meta->shape[axis], 1};
        if (!*text)
            continue;
        if (!take_range(&text, &written))
            return spx_fail(SPX_ERR_INVALID, "--at must be ranges such as 10:20,::2 or 3,: and not '%s'",
                            typed);
        SPX_TRY(resolve(&written, meta->shape[axis], &out[axis]));
        text += *text == ',';
    }
    return *text ? spx_fail(SPX_ERR_SHAPE, "--at has too many ranges for a %s", meta_text(meta).text)
                 : SPX_OK;
}

spx_status run_slice(struct job *job)
{
    spx_range ranges[SPX_MAX_NDIM];

    SPX_TRY(parse_ranges(job, ranges));
    return spx_slice(job_result(job), job->in[0], ranges, NULL);
}

spx_status run_paste(struct job *job)
{
    spx_range ranges[SPX_MAX_NDIM];

    SPX_TRY(parse_ranges(job, ranges));
    SPX_TRY(spx_copy(job_result(job), job->in[0], NULL));
    return spx_paste(*job_result(job), job->in[1], ranges, NULL);
}
