/* out = a op b, for the values of two matrices with one pattern */

STEP void merge_values(const struct merge_values_step *s, int64_t i)
{
    ((value *)s->out)[i] =
        narrow(apply_operator(s->op, widen(((const value *)s->a)[i]), widen(((const value *)s->b)[i])));
}
