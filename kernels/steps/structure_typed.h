/* The few structural steps that look at values. */

STEP wide run_term(const struct sum_runs_step *s, int64_t p)
{
    return widen(((const value *)s->in)[index_at(s->order, p)]);
}

#ifdef __CUDACC__

/* The order of the additions is fixed, but the team can share the loads. Every member gets the sum. */
STEP wide add_run_together(const struct sum_runs_step *s, int member, wide sum, int64_t p, int64_t end)
{
    constexpr int LOADS = 4;

    for (; p < end; p += LOADS * TEAM) {
        wide terms[LOADS];

#pragma unroll
        for (int k = 0; k < LOADS; k++)
            terms[k] = run_term(s, min(p + k * TEAM + member, end - 1));
#pragma unroll
        for (int k = 0; k < LOADS; k++)
#pragma unroll 8
            for (int m = 0; m < min(end - p - k * TEAM, int64_t{TEAM}); m++)
                sum += V::exchange(terms[k], member ^ m);
    }
    return sum;
}

/* Adds terms p to `end` of each member's run, if there are any. All members call it. */
STEP wide finish_long_runs(const struct sum_runs_step *s, int member, wide sum, int64_t p, int64_t end)
{
    for (unsigned owners = __ballot_sync(~0U, p < end); owners; owners &= owners - 1) {
        const int owner = lowest_bit(owners);
        const wide whole = add_run_together(s, member, V::exchange(sum, member ^ owner),
                                            __shfl_sync(~0U, p, owner), __shfl_sync(~0U, end, owner));

        sum = member == owner ? whole : sum;
    }
    return sum;
}

#endif

STEP void sum_runs(const struct sum_runs_step *s, int64_t q)
{
    const bool exists = TEAM == 1 || q < s->count;
    const int64_t first = exists ? s->starts[q] : 0, end = exists ? s->starts[q + 1] : 0;
    const int64_t alone = TEAM > 1 && end - first > 2 * TEAM ? first + 1 : end;
    wide sum = run_term(s, first);

    for (int64_t p = first + 1; p < alone; p++)
        sum += run_term(s, p);
#ifdef __CUDACC__
    sum = finish_long_runs(s, member_of(q), sum, alone, end);
#endif
    if (exists)
        ((value *)s->out)[q] = narrow(sum);
}

/* A complex magnitude is slow, and not needed for the usual threshold of 0. It also hides NaN beside Inf. */
STEP bool is_large(wide x, double threshold)
{
    if (IS_COMPLEX && (x == make_wide(0, 0) || threshold == 0 || x != x))
        return x != make_wide(0, 0);
    return !((IS_COMPLEX ? (real)modulus(real_part(x), imag_part(x)) : magnitude(x)) <= threshold);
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
