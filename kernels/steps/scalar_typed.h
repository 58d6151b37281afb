/* Applying alpha and beta. Included once for each value type. */

STEP wide scalar_value(struct scalar scalar)
{
    return scalar.resident ? widen(*(const value *)scalar.resident) : make_wide(scalar.re, scalar.im);
}

STEP wide conjugate_if(bool condition, wide x)
{
    return condition ? conjugate(x) : x;
}

/* A complex product with 1 would turn an infinity into NaN. */
STEP wide scaled(wide alpha, wide x)
{
    return IS_COMPLEX && alpha == make_wide(1, 0) ? x : multiply(alpha, x);
}

/* alpha x + beta y, where y is not read if beta is 0. */
STEP value blend(wide alpha, wide x, wide beta, const value *y)
{
    return narrow(beta == make_wide(0, 0) ? scaled(alpha, x)
                                          : multiply_add(beta, widen(*y), scaled(alpha, x)));
}
