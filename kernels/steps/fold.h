/* Folds: the running state of a sum, a count, an extreme, a norm or a dot product. It is kept in doubles for
 * every type, so that long single-precision sums stay accurate and their squares stay in range. */
#pragma once

#include "kernels/steps/map.h"

/* An spx_reduction, or one of these. SPX_COUNT counts what is not zero, and FOLD_LENGTH everything. */
enum { FOLD_DOT = SPX_COUNT_NONZERO + 1, FOLD_PLAIN_DOT, FOLD_LENGTH };

/* Calls body(how) with a constant, so that each loop is compiled for one kind of fold. */
#define FOLD_CASE(constant, body)                                                                            \
    case constant:                                                                                           \
        body(constant);                                                                                      \
        break;
#define WITH_FOLD(how, body)                                                                                 \
    switch (how) {                                                                                           \
        FOLD_CASE(SPX_SUM, body)                                                                             \
        FOLD_CASE(SPX_COUNT, body)                                                                           \
        FOLD_CASE(SPX_MAX, body)                                                                             \
        FOLD_CASE(SPX_MIN, body)                                                                             \
        FOLD_CASE(SPX_NORM1, body)                                                                           \
        FOLD_CASE(SPX_NORM2, body)                                                                           \
        FOLD_CASE(SPX_NORM_INF, body)                                                                        \
        FOLD_CASE(FOLD_DOT, body)                                                                            \
        FOLD_CASE(FOLD_PLAIN_DOT, body)                                                                      \
    default:                                                                                                 \
        break;                                                                                               \
    }

/* Sums use `main`, and `second` for an imaginary part. A minimum is the maximum of the negated values. The
 * 2-norm of doubles sums middling, huge and tiny squares apart, each at its own scale (Blue's method). */
struct fold {
    double main, second, third;
};

#define FOLD_HUGE 0x1p480
#define FOLD_TINY 0x1p-500
#define FOLD_SCALE 0x1p600

/* out[line] = the fold of x's elements in that line. Dense element k is at line * line_stride + k * stride.
 */
struct folding {
    void *out;
    const void *x, *y; /* y is x, except in a dot product */
    int how;
    int64_t lines, length, line_stride, stride;
    int64_t full_length; /* with the absent entries of a sparse line */
};

STEP bool fold_is_extreme(int how)
{
    return how == SPX_MAX || how == SPX_MIN || how == SPX_NORM_INF;
}

STEP bool fold_is_dot(int how)
{
    return how == FOLD_DOT || how == FOLD_PLAIN_DOT;
}

STEP double larger_or_nan(double a, double b)
{
    return b > a || isnan(b) ? b : a;
}

STEP struct fold fold_start(int how)
{
    const struct fold fold = {how == SPX_MAX || how == SPX_MIN ? -(double)INFINITY : 0, 0, 0};

    return fold;
}

STEP struct fold fold_merge(int how, struct fold a, struct fold b)
{
    const struct fold fold = {fold_is_extreme(how) ? larger_or_nan(a.main, b.main) : a.main + b.main,
                              a.second + b.second, a.third + b.third};

    return fold;
}

STEP void fold_square(struct fold *fold, double x)
{
    if (fabs(x) > FOLD_HUGE)
        fold->second += (x / FOLD_SCALE) * (x / FOLD_SCALE);
    else if (fabs(x) < FOLD_TINY)
        fold->third += (x * FOLD_SCALE) * (x * FOLD_SCALE);
    else
        fold->main += x * x;
}

STEP double fold_root(struct fold fold)
{
    if (fold.second > 0)
        return sqrt(fold.second + fold.main / FOLD_SCALE / FOLD_SCALE) * FOLD_SCALE;
    if (fold.third > 0)
        return hypot(sqrt(fold.main), sqrt(fold.third) / FOLD_SCALE);
    return sqrt(fold.main);
}
