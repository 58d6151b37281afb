/* out = conj(in) */

STEP void conjugate_values(const struct conjugate_values_step *s, int64_t i)
{
    ((value *)s->out)[i] = narrow(conjugate(widen(((const value *)s->in)[i])));
}
