/* Arithmetic on arrays, element by element. */

STEP void fill_values(const struct fill_values_step *s, int64_t first, int n)
{
    const value alpha =
        s->alpha.resident ? *(const value *)s->alpha.resident : round_once(s->alpha.re, s->alpha.im);
    struct pack out;

    read_strided(&out, &alpha, 0, n);
    write_pack(s->out, first, n, &out);
}

STEP void axpby(const struct axpby_step *s, int64_t first, int n)
{
    const wide alpha = scalar_value(s->alpha), beta = scalar_value(s->beta);
    struct pack x, y;

    read_pack(&x, s->x, first, n);
    if (beta != make_wide(0, 0))
        read_pack(&y, s->y, first, n);
    FOR_LANES (k, n)
        y.lane[k] = blend(alpha, widen(x.lane[k]), beta, &y.lane[k]);
    write_pack(s->y, first, n, &y);
}

STEP void broadcast(const struct broadcast_step *s, int64_t first, int n)
{
    const enum op op = s->op;
    struct pack a, b;

    read_view(&a, &s->a, first, n);
    read_view(&b, &s->b, first, n);
    FOR_LANES (k, n)
        a.lane[k] = narrow(apply_operator(op, widen(a.lane[k]), widen(b.lane[k])));
    write_pack(s->out, first, n, &a);
}

STEP void read_factors(struct pack *pack, const struct view *view, const int32_t *indices, int64_t first,
                       int n)
{
    if (indices) {
        FOR_LANES (k, n)
            pack->lane[k] = ((const value *)view->data)[indices[first + k]];
    } else if (view->data) {
        read_view(pack, view, first, n);
    }
}

STEP void scale_values(const struct scale_values_step *s, int64_t first, int n)
{
    const wide alpha = scalar_value(s->alpha);
    const bool has_rows = s->factors[0].data, has_cols = s->factors[1].data;
    struct pack a, rows, cols;

    read_pack(&a, s->a, first, n);
    read_factors(&rows, &s->factors[0], s->indices[0], first, n);
    read_factors(&cols, &s->factors[1], s->indices[1], first, n);
    FOR_LANES (k, n) {
        wide x = widen(a.lane[k]);

        x = has_rows ? multiply(widen(rows.lane[k]), x) : x;
        x = has_cols ? multiply(x, widen(cols.lane[k])) : x;
        a.lane[k] = narrow(scaled(alpha, x));
    }
    write_pack(s->out, first, n, &a);
}
