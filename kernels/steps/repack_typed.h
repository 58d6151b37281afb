/* out = in, row-major and padded. */

enum { WORD_VALUES = WORD_BYTES / sizeof(value) };

struct __attribute__((aligned(WORD_BYTES))) word {
    value lane[WORD_VALUES];
};

STEP void repack_word(const struct repack_step *s, int64_t batch, int64_t row, int64_t w)
{
    const int64_t first = batch * s->in.batch_stride + row * s->in.row_stride;
    struct word word;

    for (int k = 0; k < WORD_VALUES; k++) {
        const int64_t col = w * WORD_VALUES + k;

        word.lane[k] = col < s->cols ? ((const value *)s->in.data)[first + col * s->in.col_stride]
                                     : narrow(make_wide(0, 0));
    }
    ((struct word *)s->out)[(batch * s->rows + row) * s->row_words + w] = word;
}

STEP void repack(const struct repack_step *s, int64_t i)
{
    const int members = STRIP_MEMBERS(TEAM);
    const int64_t strip = i / members / s->row_words, w = i / members - strip * s->row_words;
    const int64_t batch = strip < s->strips ? 0 : strip / s->strips;
    const int64_t first = (strip - batch * s->strips) * STRIP_ROWS + i % members;

    for (int r = 0; r < STRIP_ROWS && first + r < s->rows; r += members)
        repack_word(s, batch, first + r, w);
}
