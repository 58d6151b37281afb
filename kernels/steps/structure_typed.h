/* The few structural steps that look at values. */

STEP void sum_runs(const struct sum_runs_step *s, int64_t q)
{
    const value *in = (const value *)s->in;
    const int64_t first = s->starts[q], end = s->starts[q + 1];
    wide sum = widen(in[index_at(s->order, first)]);

    for (int64_t p = first + 1; p < end; p++)
        sum += widen(in[index_at(s->order, p)]);
    ((value *)s->out)[q] = narrow(sum);
}

/* A complex magnitude is slow, and not needed for the usual threshold of 0. It also hides NaN beside Inf. */
STEP bool is_large(wide x, double threshold)
{
    if (IS_COMPLEX && (x == make_wide(0, 0) || threshold == 0 || x != x))
        return x != make_wide(0, 0);
    return !(magnitude(x) <= threshold);
}

STEP void mark_large(const struct mark_large_step *s, int64_t item)
{
    const value *values = (const value *)s->values;
    uint64_t bits = 0;

    for (int k = 0; k < WORD_BITS; k += TEAM)
        bits |= (uint64_t)is_large(widen(values[position_to_mark(&s->marks, item, k)]), s->threshold) << k;
    set_marks(&s->marks, item, bits);
}

STEP void set_last_to_one(const struct set_last_to_one_step *s, int64_t i)
{
    ((value *)s->values)[s->offsets[i + 1] - 1] = narrow(make_wide(1, 0));
}
