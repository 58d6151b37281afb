/* Laying out dense arrays, and moving their rows. A line is a row or a column, whichever is contiguous. */
#pragma once

#include "kernels/steps/ranges.h"

enum { TILE_LENGTH = 32, TILE_LINES = 16 };

/* Up to SPAN elements of one line: a team's share. */
struct span {
    int64_t line, first, end;
};

STEP struct span team_span(int64_t item, int64_t length)
{
    const int64_t spans = (length + SPAN - 1) / SPAN, team = team_of(item);
    const int64_t line = spans == 1 ? team : team / spans, first = (team - line * spans) * SPAN;
    const struct span span = {line, first, first + SPAN < length ? first + SPAN : length};

    return span;
}

/* Writes a span of a sparse row. Row-major zeros are written here too, so that the entries land in cache. */
struct spread_rows_step {
    void *out;
    struct csr in;
    const void *values;
    int64_t rows, cols;
    bool by_rows; /* else `out` is column-major, and already zeros */
    size_t size;
};

STEP void spread_rows(const struct spread_rows_step *s, int64_t item)
{
    const struct span span = team_span(item, s->cols);
    const int64_t start = s->in.offsets[span.line], end = s->in.offsets[span.line + 1];
    const int64_t first = span.first ? column_lower_bound(s->in.columns, start, end, span.first) : start;
    const int64_t origin = s->by_rows ? span.line * s->cols : span.line, stride = s->by_rows ? 1 : s->rows;

    if (s->by_rows)
        team_copy(item, s->out, origin + span.first, NULL, 0, span.end - span.first, s->size);
    team_sync();
    for (int64_t p = first + member_of(item); p < end && s->in.columns[p] < span.end; p += TEAM)
        move_element(s->out, origin + s->in.columns[p] * stride, s->values, p, s->size);
}

/* out[b, i, j] = in[b, j, i], where `out` has `lines` lines of `length` in each b. A team takes a tile. */
struct swap_order_step {
    void *out;
    const void *in;
    int64_t lines, length, tiles_down, tiles_across;
    size_t size;
};

STEP void swap_order(const struct swap_order_step *s, int64_t item)
{
    const int64_t band = team_of(item) / s->tiles_across, b = band / s->tiles_down;
    const int64_t top = (band - b * s->tiles_down) * TILE_LINES,
                  left = (team_of(item) - band * s->tiles_across) * TILE_LENGTH;
    const int64_t bottom = top + TILE_LINES < s->lines ? top + TILE_LINES : s->lines,
                  right = left + TILE_LENGTH < s->length ? left + TILE_LENGTH : s->length;
    const int64_t origin = b * s->lines * s->length;

    for (int64_t i = top; i < bottom; i++)
        for (int64_t j = left + member_of(item); j < right; j += TEAM)
            move_element(s->out, origin + i * s->length + j, s->in, origin + j * s->lines + i, s->size);
}

/* Row i of `part` is row indices[i] of `whole`. Gathers, or scatters; a team takes a span of `part`. */
struct move_rows_step {
    void *part, *whole;
    struct indices indices;
    int64_t part_rows, whole_rows, cols;
    bool by_rows, spans_rows, scatters; /* how the arrays lie, and the spans */
    const int64_t *winners; /* if indices may repeat: -i for the last i that names each row of `whole` */
    size_t size;
};

STEP void move_row_span(const struct move_rows_step *s, int64_t item)
{
    const struct span span = team_span(item, s->cols);
    const int64_t row = index_at(s->indices, span.line), count = span.end - span.first;
    const int64_t in_part = span.line * s->cols + span.first, in_whole = row * s->cols + span.first;

    if (!s->scatters)
        team_copy(item, s->part, in_part, s->whole, in_whole, count, s->size);
    else if (!s->winners || s->winners[row] == -span.line)
        team_copy(item, s->whole, in_whole, s->part, in_part, count, s->size);
}

STEP void move_strided_span(const struct move_rows_step *s, int64_t item)
{
    const struct span span = team_span(item, s->spans_rows ? s->cols : s->part_rows);

    for (int64_t k = span.first + member_of(item); k < span.end; k += TEAM) {
        const int64_t i = s->spans_rows ? span.line : k, j = s->spans_rows ? k : span.line;
        const int64_t row = index_at(s->indices, i);
        const int64_t in_part = j * s->part_rows + i, in_whole = j * s->whole_rows + row;

        if (!s->scatters)
            move_element(s->part, in_part, s->whole, in_whole, s->size);
        else if (!s->winners || s->winners[row] == -i)
            move_element(s->whole, in_whole, s->part, in_part, s->size);
    }
}

STEP void move_rows(const struct move_rows_step *s, int64_t item)
{
    if (s->by_rows)
        move_row_span(s, item);
    else
        move_strided_span(s, item);
}

struct window_axis {
    int64_t extent, in_whole, in_part; /* and its two strides, in elements */
};

/* Copies a strided window of `whole` to `part`, or back. A team takes a span of the first axis, and
 * neighbouring teams the same span of neighbouring lines. */
struct copy_window_step {
    void *part, *whole;
    struct window_axis axes[3];
    int64_t origin, span;
    bool pastes;
    size_t size;
};

STEP void copy_window(const struct copy_window_step *s, int64_t item)
{
    const struct window_axis *a = s->axes;
    const int64_t rest = team_of(item) / a[1].extent, j = team_of(item) - rest * a[1].extent;
    const int64_t piece = rest / a[2].extent, k = rest - piece * a[2].extent;
    const int64_t first = piece * s->span,
                  count = first + s->span < a[0].extent ? s->span : a[0].extent - first;
    const int64_t in_part = first * a[0].in_part + j * a[1].in_part + k * a[2].in_part;
    const int64_t in_whole = s->origin + first * a[0].in_whole + j * a[1].in_whole + k * a[2].in_whole;
    void *to = s->pastes ? s->whole : s->part;
    const void *from = s->pastes ? s->part : s->whole;
    const int64_t i = s->pastes ? in_whole : in_part, p = s->pastes ? in_part : in_whole;
    const int64_t to_stride = s->pastes ? a[0].in_whole : a[0].in_part;
    const int64_t from_stride = s->pastes ? a[0].in_part : a[0].in_whole;
    const size_t size = s->size;

    if (to_stride == 1 && from_stride == 1)
        team_copy(item, to, i, from, p, count, size);
    else
        for (int64_t n = member_of(item); n < count; n += TEAM)
            move_element(to, i + n * to_stride, from, p + n * from_stride, size);
}

/* Of winners that start as zeros. */
struct find_winners_step {
    int64_t *winners;
    struct indices indices;
};

STEP void find_winners(const struct find_winners_step *s, int64_t i)
{
    lower_to(&s->winners[index_at(s->indices, i)], -i);
}
