/* out = function(in; p, q) */

#define MAP_CASE(function, result)                                                                           \
    case function:                                                                                           \
        FOR_LANES (k, n) {                                                                                   \
            const wide x = widen(a.lane[k]);                                                                 \
            out.lane[k] = result;                                                                            \
        }                                                                                                    \
        break

STEP void map_cheap(const struct map_cheap_step *s, int64_t first, int n)
{
    const double p = s->map.p, q = s->map.q;
    const value zero = round_once(0, 0), one = round_once(1, 0), low = round_once(p, 0),
                high = round_once(q, 0);
    struct pack out, a;

    open_pack(&out, s->map.out, first);
    read_pack(&a, s->map.in, first, n);
    switch (s->map.function) {
        MAP_CASE(SPX_ABS, narrow(make_wide(fabs(real_part(x)), 0)));
        MAP_CASE(SPX_SQRT, narrow(make_wide(sqrt(real_part(x)), 0)));
        MAP_CASE(SPX_POWER, narrow(multiply(x, x))); /* only squares come here */
        MAP_CASE(SPX_CLIP, real_part(x) < real_part(widen(low))    ? low
                           : real_part(x) > real_part(widen(high)) ? high
                                                                   : a.lane[k]);
        MAP_CASE(SPX_CONJ, narrow(conjugate(x)));
        MAP_CASE(SPX_LT, real_part(x) < p ? one : zero);
        MAP_CASE(SPX_LE, real_part(x) <= p ? one : zero);
        MAP_CASE(SPX_GT, real_part(x) > p ? one : zero);
        MAP_CASE(SPX_GE, real_part(x) >= p ? one : zero);
        MAP_CASE(SPX_EQ, real_part(x) == p && imag_part(x) == 0 ? one : zero);
        MAP_CASE(SPX_NE, real_part(x) != p || imag_part(x) != 0 ? one : zero);
    default:
        break;
    }
    close_pack(&out, s->map.out, first, n);
}

STEP void map_real(const struct mapping *map, int64_t first, int n)
{
    const real p = (real)map->p;
    struct pack out, a;

    open_pack(&out, map->out, first);
    read_pack(&a, map->in, first, n);
    switch (map->function) {
        MAP_CASE(SPX_POWER, narrow(make_wide(pow(real_part(x), p), 0)));
        MAP_CASE(SPX_LOG1P, narrow(make_wide(log1p(real_part(x)), 0)));
        MAP_CASE(SPX_EXPM1, narrow(make_wide(expm1(real_part(x)), 0)));
    default:
        break;
    }
    close_pack(&out, map->out, first, n);
}
#undef MAP_CASE

STEP void map_complex(const struct mapping *map, int64_t i)
{
    const wide x = widen(((const value *)map->in)[i]);
    const struct pair z = make_pair(real_part(x), imag_part(x));

    if (map->function == SPX_ABS) {
        ((real *)map->out)[i] = (real)modulus(z.re, z.im);
        return;
    }

    const struct pair result = map->function == SPX_POWER   ? pair_power(z, map->p)
                               : map->function == SPX_LOG1P ? pair_log1p(z)
                               : map->function == SPX_EXPM1 ? pair_expm1(z)
                                                            : pair_sqrt(z);
    ((value *)map->out)[i] = round_once(result.re, result.im);
}

#ifndef __CUDACC__
/* Magnitudes without a branch, so in vectors. False if any of them needs modulus after all. */
STEP bool try_plain_moduli(real *restrict out, const real *restrict parts, int64_t n)
{
    int64_t unsafe = 0;

    for (int64_t k = 0; k < n; k++) {
        const double re = parts[2 * k], im = parts[2 * k + 1], square = re * re + im * im;

        unsafe |= is_safe_square(square) ? 0 : 1;
        out[k] = (real)sqrt(square);
    }
    return !unsafe;
}
#endif

STEP void map_costly(const struct map_costly_step *s, int64_t first, int n)
{
    const struct mapping map = s->map;

    if (IS_COMPLEX) {
#ifndef __CUDACC__
        if (map.function == SPX_ABS &&
            try_plain_moduli((real *)map.out + first, (const real *)map.in + 2 * first, n))
            return;
#endif
        for (int k = 0; k < n; k++)
            map_complex(&map, first + k);
    } else {
        map_real(&map, first, n);
    }
}
