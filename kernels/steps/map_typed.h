/* out = function(in; p, q) */

STEP void map_packs(const struct map_packs_step *s, int64_t first, int n)
{
    const double p = s->map.p, q = s->map.q;
    const value zero = round_once(0, 0), one = round_once(1, 0), low = round_once(p, 0),
                high = round_once(q, 0);
    struct pack a;

#define MAP_CASE(function, result)                                                                           \
    case function:                                                                                           \
        FOR_LANES (k, n) {                                                                                   \
            const wide x = widen(a.lane[k]);                                                                 \
            a.lane[k] = result;                                                                              \
        }                                                                                                    \
        break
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
#undef MAP_CASE
    write_pack(s->map.out, first, n, &a);
}

STEP value map_real(spx_function function, real x, real p)
{
    return narrow(make_wide(function == SPX_POWER   ? pow(x, p)
                            : function == SPX_LOG1P ? log1p(x)
                                                    : expm1(x),
                            0));
}

STEP value map_complex(spx_function function, struct pair z, double p)
{
    const struct pair result = function == SPX_POWER   ? pair_power(z, p)
                               : function == SPX_LOG1P ? pair_log1p(z)
                               : function == SPX_EXPM1 ? pair_expm1(z)
                                                       : pair_sqrt(z);

    return round_once(result.re, result.im);
}

STEP void map_elements(const struct map_elements_step *s, int64_t i)
{
    const struct mapping *map = &s->map;
    const wide x = widen(((const value *)map->in)[i]);

    if (!IS_COMPLEX)
        ((value *)map->out)[i] = map_real(map->function, real_part(x), (real)map->p);
    else if (map->function == SPX_ABS)
        ((real *)map->out)[i] = (real)modulus(real_part(x), imag_part(x));
    else
        ((value *)map->out)[i] = map_complex(map->function, make_pair(real_part(x), imag_part(x)), map->p);
}
