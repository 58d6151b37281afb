/* Krylov methods as data, so that each is written once and run in several ways.
 *
 * A phase is a loop over a system's elements. It may form sums, from which a few lines then work out the
 * next scalars; see krylov_typed.h. A routine is a list of phases, products and preconditioner solves. Each
 * system is at a stage, and runs that stage's routine for as long as it stays there. All of this state is on
 * the device. */
#pragma once

#include "kernels/steps/ranges.h"
#include "protocol/request.h"

enum stage {
    STAGE_LOAD,
    STAGE_CHECK_ZERO, /* the same as the next, where x is zero */
    STAGE_CHECK,      /* the true residual decides: stop, or start afresh from it */
    STAGE_START,
    STAGE_ITERATE,
    STAGE_FINISH, /* brings x up to date */
    STAGE_STORE,
    STAGE_DONE
};

/* Y is M^-1 P and Z is M^-1 R, so without a preconditioner they are P and R themselves. The basis has a
 * vector for each step of GMRES. */
enum vector {
    VECTOR_X,
    VECTOR_R,
    VECTOR_P,
    VECTOR_Q,
    VECTOR_T,
    VECTOR_U,
    VECTOR_W,
    VECTOR_OLD_W,
    VECTOR_Y,
    VECTOR_Z,
    VECTOR_HALFWAY, /* between a preconditioner's two triangles */
    VECTOR_BASIS,
    VECTORS
};

/* In place of a count: after the loop, R's products with each `direction` go to components_of. */
enum { PROJECTS = -1, MOST_SUMS = 2 };

/* clang-format off */
#define PLAIN_PHASES(X) \
    X(jacobi_r, 0) X(jacobi_p, 0) X(cg_direction, 0) X(cg_update, 0) X(bicgstab_direction, 0) \
    X(bicgstab_half, 0) X(gmres_normalise, 0) X(gmres_combine, 0) X(minres_lanczos, 0) \
    /* end */

#define PROJECTING_PHASES(X) X(gmres_project, PROJECTS) X(gmres_reproject, PROJECTS)

#define SUMMING_PHASES(X) \
    X(load_system, 1) X(true_residual, 2) X(store_system, 1) \
    X(cg_start, 1) X(cg_curvature, 1) X(cg_measure, 2) X(cg_update_measure, 2) X(cg_finish, 1) \
    X(bicgstab_start, 1) X(bicgstab_alpha, 1) X(bicgstab_omega, 2) X(bicgstab_update, 2) \
    X(gmres_start, 1) X(gmres_finish, 1) \
    X(minres_norm, 1) X(minres_start, 1) X(minres_alpha, 1) X(minres_rotate, 1) X(minres_update, 1) \
    /* end */

#define PHASE_ID(name, sums) PHASE_##name,
enum phase {
    PHASE_END, PHASE_MULTIPLY, PHASE_PRECONDITION,
    PLAIN_PHASES(PHASE_ID) PROJECTING_PHASES(PHASE_ID) SUMMING_PHASES(PHASE_ID)
};
#undef PHASE_ID

/* The routines, as AT_STAGE(stage, instructions). An instruction is DO(phase), MULTIPLY(from, to), or
 * PRECONDITION(from, to, the phase that does it for Jacobi). */
#define Z_FROM_R PRECONDITION(R, Z, jacobi_r)
#define Y_FROM_P PRECONDITION(P, Y, jacobi_p)

#define COMMON_ROUTINES(AT_STAGE) \
    AT_STAGE(LOAD, DO(load_system)) \
    AT_STAGE(CHECK_ZERO, DO(true_residual)) \
    AT_STAGE(CHECK, MULTIPLY(X, Q) DO(true_residual)) \
    AT_STAGE(STORE, DO(store_system))

#define CG_ROUTINES(AT_STAGE) \
    AT_STAGE(START, Z_FROM_R DO(cg_start)) \
    AT_STAGE(ITERATE, DO(cg_direction) MULTIPLY(P, Q) DO(cg_curvature) DO(cg_update) Z_FROM_R DO(cg_measure)) \
    AT_STAGE(FINISH, DO(cg_finish))

#define BICGSTAB_ROUTINES(AT_STAGE) \
    AT_STAGE(START, DO(bicgstab_start)) \
    AT_STAGE(ITERATE, DO(bicgstab_direction) Y_FROM_P MULTIPLY(Y, Q) DO(bicgstab_alpha) \
               DO(bicgstab_half) Z_FROM_R MULTIPLY(Z, T) DO(bicgstab_omega) DO(bicgstab_update))

#define GMRES_ROUTINES(AT_STAGE) \
    AT_STAGE(START, DO(gmres_start)) \
    AT_STAGE(ITERATE, DO(gmres_normalise) Y_FROM_P MULTIPLY(Y, R) DO(gmres_project) DO(gmres_reproject)) \
    AT_STAGE(FINISH, DO(gmres_combine) Y_FROM_P DO(gmres_finish))

#define MINRES_ROUTINES(AT_STAGE) \
    AT_STAGE(START, Z_FROM_R DO(minres_norm) DO(minres_start)) \
    AT_STAGE(ITERATE, MULTIPLY(P, Q) DO(minres_alpha) DO(minres_lanczos) Z_FROM_R DO(minres_rotate) DO(minres_update))
/* clang-format on */

/* Only products and preconditioner solves name their vectors. They may be run for systems at other stages
 * too, so what they write is never needed by the stage after. */
struct instruction {
    uint8_t phase, from, to;
};

enum { ROUTINE_LENGTH = 10 };

/* How a system stands. All zeros is the beginning. Norms are of vectors scaled as R is. */
struct standing {
    int32_t stage, stop;
    int32_t strikes;           /* restarts in a row that gained too little */
    uint32_t exchanges;        /* between a system's blocks, so far */
    bool has_claimed;          /* the recurrence reached its aim */
    int64_t iterations, steps; /* in all; since the last start */
    double scale, unscale;     /* powers of two that keep sums of squares in range */
    double b_norm, goal, aim, residual, best;
};

/* A system's own numbers: struct scalars in krylov_typed.h, GMRES's short arrays, and its triangle. */
enum { SCALARS_BYTES = 256, GMRES_ARRAYS = 5 };

struct krylov {
    spx_dtype dtype;
    spx_method method;
    bool has_guess;
    int64_t rows, systems;
    int64_t restart, maxiter, history;
    double rtol, atol;

    const void *b;
    void *x;
    int64_t row_stride, system_stride; /* of those two */
    double *details;                   /* may be NULL */

    struct csr a;
    int64_t nnz;
    const void *values, *pivots;          /* pivots: Jacobi's */
    int64_t values_stride, pivots_stride; /* 0 where the systems share them */
    bool has_triangles;                   /* in its preconditioner */

    unsigned used_vectors; /* as bits */
    void *vectors[VECTORS];
    int64_t stride, basis_stride; /* from one system's vector to the next system's; to its own next one */
    struct standing *standings;
    char *numbers;
    size_t short_bytes, number_bytes; /* of each system's: before the triangle; in all */

    /* The backend's. */
    int parts;              /* into which a system's rows are divided */
    const void *whole_plan; /* NULL unless it goes by run_whole */
    size_t exchange_bytes;  /* for each system */
    char *exchange;         /* where the parts leave their sums; zeros at first */

    struct instruction routines[STAGE_DONE][ROUTINE_LENGTH];
};

static inline int64_t krylov_most_sums(const struct krylov *k)
{
    return k->restart + MOST_SUMS;
}

/* Fills in the routines and what they use, given the method and the preconditioner. */
void krylov_compose(struct krylov *k);
