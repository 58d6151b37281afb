/* Restarted GMRES, preconditioned on the right, so that it minimises the true residual. R is the next basis
 * vector, before its scaling. Classical Gram-Schmidt takes two passes over the basis, of which the second
 * also measures what it leaves. Only where that passes the root of the roundoff does a third take it off. */

/* So that a thread on the GPU has several loads in flight. */
#ifdef __CUDACC__
#define UNROLLED _Pragma("unroll 8")
#else
#define UNROLLED
#endif

enum gmres_part {
    COLUMN,     /* the newest of the Hessenberg matrix */
    CORRECTION, /* to it, from the second run */
    COSINES,
    SINES,
    RIGHT_SIDE, /* of the least-squares problem, and in the end its solution */
};

STEP wide *gmres_array(const struct system *s, enum gmres_part which)
{
    return (wide *)((char *)s->c + SCALARS_BYTES) + which * (s->k->restart + 1);
}

/* Element i of the sum of the first `count` basis vectors, each times its weight. */
STEP wide combination(const struct system *s, int64_t i, enum gmres_part weights, int count)
{
    const wide *weight = gmres_array(s, weights), *basis = s->vectors[VECTOR_BASIS] + i;
    wide sum = make_wide(0, 0);

    UNROLLED
    for (int j = 0; j < count; j++)
        sum = multiply_add(weight[j], basis[j * s->basis_stride], sum);
    return sum;
}

STEP int basis_size(const struct system *s)
{
    return (int)s->standing->steps + 1;
}

STEP void gmres_start(const struct system *s, int64_t i, wide *sums)
{
    add_product(&sums[0], AT(R), AT(R));
}

STEP void gmres_start_ends(const struct system *s, const wide *sums)
{
    gmres_array(s, RIGHT_SIDE)[0] = make_wide(root_of(sums[0]), 0);
    s->c->inverse_norm = 1 / root_of(sums[0]);
    s->c->corrections = 0;
    s->standing->stage = STAGE_ITERATE;
}

STEP void gmres_normalise(const struct system *s, int64_t i)
{
    const wide v = (AT(R) - combination(s, i, CORRECTION, s->c->corrections)) * s->c->inverse_norm;

    basis_vector(s, s->standing->steps)[i] = v;
    AT(P) = v;
}

/* The basis so far, and then R itself. */
STEP int direction_count(const struct system *s)
{
    return basis_size(s) + 1;
}

STEP const wide *direction(const struct system *s, int j)
{
    return j < basis_size(s) ? basis_vector(s, j) : s->vectors[VECTOR_R];
}

STEP wide *components_of(const struct system *s, int phase)
{
    return gmres_array(s, phase == PHASE_gmres_project ? COLUMN : CORRECTION);
}

STEP void gmres_project(const struct system *s, int64_t i)
{
    (void)s, (void)i;
}

STEP void gmres_reproject(const struct system *s, int64_t i)
{
    AT(R) -= combination(s, i, COLUMN, basis_size(s));
}

/* Given R's squared norm, gives how much of that the correction takes off. One that is needed joins the
 * column. */
STEP real settle_correction(const struct system *s, real square)
{
    const wide *correction = gmres_array(s, CORRECTION);
    const int count = basis_size(s);
    wide *column = gmres_array(s, COLUMN), excess = make_wide(0, 0);

    UNROLLED
    for (int j = 0; j < count; j++)
        add_product(&excess, correction[j], correction[j]);
    s->c->corrections = real_part(excess) > roundoff() * square ? count : 0;
    for (int j = 0; j < s->c->corrections; j++)
        column[j] += correction[j];
    return s->c->corrections ? real_part(excess) : 0;
}

/* Applies the earlier rotations to the new column j, which goes into the triangle. Gives its last element. */
STEP wide rotate_column(const struct system *s, int64_t j)
{
    const wide *column = gmres_array(s, COLUMN);
    const wide *cosines = gmres_array(s, COSINES), *sines = gmres_array(s, SINES);
    wide *__restrict rotated = s->triangle + j * s->k->restart;
    wide upper = column[0];

    UNROLLED
    for (int i = 0; i < j; i++) {
        const wide lower = column[i + 1];
        const real sine = real_part(sines[i]);

        rotated[i] = multiply_add(conjugate(cosines[i]), upper, lower * sine);
        upper = multiply_add(cosines[i], lower, upper * -sine);
    }
    return upper;
}

STEP void solve_triangle(const struct system *s)
{
    const int64_t size = s->standing->steps;
    wide *__restrict y = gmres_array(s, RIGHT_SIDE);

    for (int64_t j = size - 1; j >= 0; j--) {
        const wide *__restrict column = s->triangle + j * s->k->restart;
        const wide solved = y[j] = y[j] / real_part(column[j]);

        UNROLLED
        for (int i = 0; i < j; i++)
            y[i] = multiply_add(-column[i], solved, y[i]);
    }
}

/* Follows gmres_reproject. */
STEP void gmres_rotate(const struct system *s)
{
    const int64_t j = s->standing->steps;
    const real square = real_part(gmres_array(s, CORRECTION)[j + 1]), excess = settle_correction(s, square);
    const wide upper = rotate_column(s, j);
    const real norm = excess >= square ? 0 : sqrt(square - excess), length = hypot(magnitude(upper), norm);
    const bool is_noise = 2 * excess > square;
    wide *right = gmres_array(s, RIGHT_SIDE);

    if (!isfinite(length) || length == 0) {
        halt(s, length == 0 ? SPX_BREAKDOWN : SPX_NOT_FINITE);
    } else {
        gmres_array(s, COSINES)[j] = upper / length;
        gmres_array(s, SINES)[j] = make_wide(norm / length, 0);
        s->triangle[j * s->k->restart + j] = make_wide(length, 0);
        right[j + 1] = right[j] * -(norm / length);
        right[j] = multiply(conjugate(upper / length), right[j]);
        s->c->inverse_norm = 1 / norm;
        if (advance(s, magnitude(right[j + 1])) && (j + 1 == s->k->restart || is_noise))
            halt(s, SPX_RUNNING);
    }
    if (s->standing->stage == STAGE_FINISH)
        solve_triangle(s);
}

STEP void gmres_combine(const struct system *s, int64_t i)
{
    AT(P) = combination(s, i, RIGHT_SIDE, (int)s->standing->steps);
}

STEP void gmres_finish(const struct system *s, int64_t i, const wide *sums)
{
    (void)sums;
    move_x(s, i, AT(Y));
}

STEP void gmres_finish_ends(const struct system *s, const wide *sums)
{
    (void)sums;
    s->standing->stage = STAGE_CHECK;
}
