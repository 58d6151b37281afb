/* out = in, rounded once. */

STEP void cast_values(const struct cast_values_step *s, int64_t first, int n)
{
    const void *in = s->in;
    struct pack out;

    open_pack(&out, s->out, first);
#define CAST_CASE(dtype, re, im)                                                                             \
    case dtype:                                                                                              \
        FOR_LANES (k, n) {                                                                                   \
            const int64_t i = first + k;                                                                     \
            out.lane[k] = round_once(re, im);                                                                \
        }                                                                                                    \
        break
    switch (s->from) {
        CAST_CASE(SPX_F32, ((const float *)in)[i], 0);
        CAST_CASE(SPX_F64, ((const double *)in)[i], 0);
        CAST_CASE(SPX_C64, ((const float *)in)[2 * i], ((const float *)in)[2 * i + 1]);
        CAST_CASE(SPX_C128, ((const double *)in)[2 * i], ((const double *)in)[2 * i + 1]);
        CAST_CASE(SPX_F16, f16_to_float(((const uint16_t *)in)[i]), 0);
        CAST_CASE(SPX_BF16, bf16_to_float(((const uint16_t *)in)[i]), 0);
        CAST_CASE(SPX_I32, ((const int32_t *)in)[i], 0);
        CAST_CASE(SPX_I64,
                  sizeof(real) == sizeof(double) ? (double)((const int64_t *)in)[i]
                                                 : sticky_double(((const int64_t *)in)[i]),
                  0);
    }
#undef CAST_CASE
    close_pack(&out, s->out, first, n);
}
