/* Batches of lines, in two buffers, so that one can be filled while the other is parsed. */
#include "client/io/text.h"

#include "protocol/error.h"

#include <inttypes.h>
#include <stdlib.h>

#define UTF8_MARK "\xef\xbb\xbf"

spx_status text_init(struct text *text, struct source *source)
{
    *text = (struct text){.source = source, .line = 1, .unfinished = span_of("")};
    if (source_starts_with(source, "\xff\xfe") || source_starts_with(source, "\xfe\xff"))
        return spx_fail(SPX_ERR_FORMAT, "line 1: the text is UTF-16 or UTF-32; save it as UTF-8");
    for (int i = 0; i < 2; i++) {
        text->buffers[i] = malloc(TEXT_BATCH_BYTES);
        if (!text->buffers[i])
            return spx_fail(SPX_ERR_NO_MEMORY, "no memory to read text");
    }
    SPX_TRY(text_load(text));
    if (source_starts_with(source, UTF8_MARK))
        text->batch.at += strlen(UTF8_MARK);
    return SPX_OK;
}

void text_fini(struct text *text)
{
    free(text->buffers[0]);
    free(text->buffers[1]);
}

/* Old Macintosh programs end lines with '\r' alone. */
static void translate_line_ends(struct text *text, char *buffer, size_t bytes)
{
    const char *end = memchr(buffer, '\n', bytes);

    while (end && end > buffer && is_blank(end[-1]))
        end--;
    text->cr_ends_lines =
        text->cr_ends_lines || !end || (text->line == 1 && memchr(buffer, '\r', (size_t)(end - buffer)));
    for (size_t i = 0; text->cr_ends_lines && i < bytes; i++)
        if (buffer[i] == '\r')
            buffer[i] = '\n';
}

spx_status text_load(struct text *text)
{
    char *buffer = text->buffers[text->current ^= 1];
    size_t bytes = span_length(text->unfinished), got = 0;

    memcpy(buffer, text->unfinished.at, bytes);
    SPX_TRY(source_read(text->source, buffer + bytes, TEXT_BATCH_BYTES - bytes, &got));
    bytes += got;
    translate_line_ends(text, buffer, bytes);
    text->ended = bytes < TEXT_BATCH_BYTES;
    if (text->ended && bytes > 0 && buffer[bytes - 1] != '\n')
        buffer[bytes++] = '\n';
    const char *last = memrchr(buffer, '\n', bytes);

    if (!last && !text->ended)
        return at_line(text->line, spx_fail(SPX_ERR_LIMIT, "a line is at most %d MiB long; is the file text?",
                                            TEXT_BATCH_BYTES >> 20));
    text->batch = (struct span){buffer, last ? last + 1 : buffer};
    text->unfinished = (struct span){text->batch.end, buffer + bytes};
    return SPX_OK;
}

spx_status text_peek(struct text *text, struct span *line)
{
    for (;;) {
        if (span_length(text->batch) == 0 && !text->ended)
            SPX_TRY(text_load(text));
        *line = text->batch;
        if (span_length(text->batch) == 0)
            return SPX_OK;
        line->end = memchr(line->at, '\n', span_length(*line));
        while (is_blank(*line->at))
            line->at++;
        if (span_length(*line) > 0)
            return SPX_OK;
        text_skip(text, *line);
    }
}

void text_skip(struct text *text, struct span line)
{
    text->batch.at = line.end + 1;
    text->line++;
}

spx_status at_line(int64_t line, spx_status status)
{
    return status == SPX_OK ? status : spx_fail(status, "line %" PRId64 ": %s", line, spx_error_message());
}
