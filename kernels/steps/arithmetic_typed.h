/* Arithmetic on arrays, element by element. */

STEP void fill_values(const struct fill_values_step *s, int64_t first, int n)
{
    const value alpha =
        s->alpha.resident ? *(const value *)s->alpha.resident : round_once(s->alpha.re, s->alpha.im);
    struct pack out;

    open_pack(&out, s->out, first);
    FOR_LANES (k, n)
        out.lane[k] = alpha;
    close_pack(&out, s->out, first, n);
}

STEP void axpby(const struct axpby_step *s, int64_t first, int n)
{
    const wide alpha = scalar_value(s->alpha), beta = scalar_value(s->beta);
    struct pack x, y;

    open_pack(&y, s->y, first);
    read_pack(&x, s->x, first, n);
    if (beta != make_wide(0, 0))
        read_pack(&y, s->y, first, n);
    FOR_LANES (k, n)
        y.lane[k] = blend(alpha, widen(x.lane[k]), beta, &y.lane[k]);
    close_pack(&y, s->y, first, n);
}

#define OPERATOR_CASE(op)                                                                                    \
    case op:                                                                                                 \
        FOR_LANES (k, n)                                                                                     \
            out.lane[k] = narrow(apply_operator(op, widen(a.lane[k]), widen(b.lane[k])));                    \
        break

STEP void broadcast(const struct broadcast_step *s, int64_t first, int n)
{
    struct pack out, a, b;

    open_pack(&out, s->out, first);
    read_view(&a, &s->a, first, n);
    read_view(&b, &s->b, first, n);
    if (IS_COMPLEX && s->op == OP_DIV && !s->b.line_length && !s->b.element_stride) {
        const wide divisor = widen(b.lane[0]); /* so its ratio and its branch are worked out once */

        FOR_LANES (k, n)
            out.lane[k] = narrow(complex_quotient(widen(a.lane[k]), divisor));
        close_pack(&out, s->out, first, n);
        return;
    }
    switch (s->op) {
        OPERATOR_CASE(OP_ADD);
        OPERATOR_CASE(OP_SUB);
        OPERATOR_CASE(OP_MUL);
    default:
        OPERATOR_CASE(OP_DIV);
    }
    close_pack(&out, s->out, first, n);
}
#undef OPERATOR_CASE

STEP void read_factors(struct pack *pack, const struct view *view, const struct index_pack *indices,
                       int64_t first, int n)
{
    make_room(pack);
    if (indices->exist) {
        FOR_LANES (k, n)
            pack->lane[k] = ((const value *)view->data)[indices->lane[k]];
    } else if (view->data) {
        read_view(pack, view, first, n);
    }
}

STEP void scale_values(const struct scale_values_step *s, int64_t first, int n)
{
    const wide alpha = scalar_value(s->alpha);
    const bool has_rows = s->factors[0].data, has_cols = s->factors[1].data;
    struct pack out, a, rows, cols;
    struct index_pack i, j;

    open_pack(&out, s->out, first);
    read_pack(&a, s->a, first, n);
    read_indices(&i, s->indices[0], first, n);
    read_indices(&j, s->indices[1], first, n);
    read_factors(&rows, &s->factors[0], &i, first, n);
    read_factors(&cols, &s->factors[1], &j, first, n);
    FOR_LANES (k, n) {
        wide x = widen(a.lane[k]);

        x = has_rows ? multiply(widen(rows.lane[k]), x) : x;
        x = has_cols ? multiply(x, widen(cols.lane[k])) : x;
        out.lane[k] = narrow(scaled(alpha, x));
    }
    close_pack(&out, s->out, first, n);
}
