/* The operators of add, sub, mul and div. Included once for each value type. */

/* Smith's method, which does not overflow on the way. A zero divisor divides each part, as in NumPy. */
STEP wide complex_quotient(wide a, wide b)
{
    const real x = real_part(a), y = imag_part(a), re = real_part(b), im = imag_part(b);

    if (re == 0 && im == 0)
        return make_wide(x / fabs(re), y / fabs(re));
    if (fabs(re) >= fabs(im)) {
        const real ratio = im / re, divisor = re + im * ratio;

        return make_wide((x + y * ratio) / divisor, (y - x * ratio) / divisor);
    }

    const real ratio = re / im, divisor = im + re * ratio;
    return make_wide((x * ratio + y) / divisor, (y * ratio - x) / divisor);
}

STEP wide apply_operator(enum op op, wide a, wide b)
{
    switch (op) {
    case OP_ADD:
        return a + b;
    case OP_SUB:
        return a - b;
    case OP_MUL:
        return multiply(a, b);
    default:
        return IS_COMPLEX ? complex_quotient(a, b) : make_wide(real_part(a) / real_part(b), 0);
    }
}
