/* Adding values to a fold, and storing its result. Included once for each value type. */

STEP void fold_products(struct fold *fold, wide x, wide y)
{
    const double a = real_part(x), c = real_part(y);

    if (IS_COMPLEX) {
        const double b = imag_part(x), d = imag_part(y);

        fold->main += a * c + b * d;
        fold->second += a * d - b * c;
    } else {
        fold->main += a * c;
    }
}

STEP void fold_add(int how, struct fold *fold, wide x, wide y)
{
    const double re = real_part(x), im = imag_part(x);

    if (fold_is_dot(how)) {
        fold_products(fold, how == FOLD_DOT ? x : conjugate(x), y);
    } else if (how == SPX_SUM) {
        fold->main += re;
        if (IS_COMPLEX)
            fold->second += im;
    } else if (how == SPX_COUNT) {
        fold->main += re != 0 || im != 0 ? 1.0 : 0.0;
    } else if (how == SPX_NORM2 && sizeof(real) == sizeof(float)) {
        fold->main += IS_COMPLEX ? re * re + im * im : re * re;
    } else if (how == SPX_NORM2) {
        fold_square(fold, re);
        if (IS_COMPLEX)
            fold_square(fold, im);
    } else if (how == SPX_MAX || how == SPX_MIN) {
        fold->main = larger_or_nan(fold->main, how == SPX_MAX ? re : -re);
    } else {
        const double size = IS_COMPLEX ? modulus(re, im) : fabs(re);

        fold->main = how == SPX_NORM1 ? fold->main + size : larger_or_nan(fold->main, size);
    }
}

/* `length` elements went into the fold. */
STEP void fold_store(const struct folding *folding, int64_t line, struct fold fold, int64_t length)
{
    const int how = folding->how;
    double result = how == SPX_NORM2 ? fold_root(fold) : how == SPX_MIN ? -fold.main : fold.main;

    if (length < folding->full_length && (how == SPX_MAX || how == SPX_MIN) && fold.main < 0)
        result = 0;
    if (how == SPX_COUNT || how == FOLD_LENGTH)
        ((int64_t *)folding->out)[line] = how == SPX_COUNT ? (int64_t)result : length;
    else if (IS_COMPLEX && how != SPX_SUM && !fold_is_dot(how))
        ((real *)folding->out)[line] = (real)result;
    else
        ((value *)folding->out)[line] = round_once(result, fold.second);
}
