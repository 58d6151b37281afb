/* ILU(0), IC(0) and Jacobi. IC(0) is ILU(0) of the Hermitian matrix that has A's lower triangle. */
#include "kernels/solve/factor.h"

#include "kernels/ops/kernels.h"
#include "kernels/ops/ranges.h"
#include "kernels/solve/pivots.h"
#include "kernels/step.h"
#include "kernels/transpose.h"

/* A plan: the patterns of tril(A) and of that Hermitian matrix, and where the latter's entries lie in A. */
struct mirror {
    struct pattern *lower, *whole;
    struct indices sources;
};

static spx_status keep_counted(struct context *context, struct plan *plan, struct pattern *pattern)
{
    SPX_TRY(ranged_pattern_finish(context, &(struct ranged_pattern){pattern}));
    return plan_keep_pattern(plan, pattern);
}

static spx_status build_mirror(struct context *context, struct plan *plan, void *owner, void *payload)
{
    struct pattern *a = owner;
    struct mirror *m = payload;
    const struct transposition *t;

    SPX_TRY(pattern_transposition(context, a, &t));
    SPX_TRY(pattern_create(context, a->rows, a->rows, &m->lower));
    SPX_TRY(pattern_create(context, a->rows, a->rows, &m->whole));
    SPX_TRY(RUN_STEP(context, mirror_lengths, a->rows, .lower_lengths = m->lower->offsets,
                     .whole_lengths = m->whole->offsets, .in = pattern_csr(a),
                     .transposed = pattern_csr(t->pattern)));
    SPX_TRY(keep_counted(context, plan, m->lower));
    SPX_TRY(keep_counted(context, plan, m->whole));
    SPX_TRY(plan_allocate_indices(context, plan, m->whole->nnz, a->nnz, &m->sources));
    SPX_TRY(expand_offsets(context, m->whole->columns, m->whole->offsets, a->rows, m->whole->nnz));
    return RUN_STEP(context, mirror_entries, m->whole->nnz, .lower_columns = m->lower->columns,
                    .whole_columns = m->whole->columns, .sources = m->sources,
                    .lower_offsets = m->lower->offsets, .whole_offsets = m->whole->offsets,
                    .in = pattern_csr(a), .transposed = pattern_csr(t->pattern), .order = t->order);
}

static spx_status pattern_mirror(struct context *context, struct pattern *a, const struct mirror **out)
{
    static const struct plan_type type = {sizeof(struct mirror), build_mirror};

    return pattern_plan(context, a, PATTERN_MIRROR, &type, out);
}

static spx_status take_lower_root(struct context *context, struct pattern *a, const struct matrix *factor,
                                  struct matrix **out)
{
    const struct mirror *mirror;
    struct triangle whole;
    const int32_t *rows;

    SPX_TRY(pattern_mirror(context, a, &mirror));
    SPX_TRY(pattern_triangle(context, mirror->whole, false, &whole, NULL));
    SPX_TRY(pattern_rows(context, mirror->lower, &rows));
    SPX_TRY(matrix_create(context, mirror->lower, factor->dtype, NULL, out));
    return RUN_TYPED_STEP(context, take_cholesky, factor->dtype, mirror->lower->nnz, .out = (*out)->values,
                          .rows = rows, .lower = pattern_csr(mirror->lower), .factor = factor->values,
                          .whole = whole);
}

/* The rows before a missing diagonal entry are still worked on, since one of them may fail first. */
static spx_status eliminate(struct context *context, struct pattern *a, struct elimination job,
                            struct factoring how, struct matrix **out)
{
    struct pattern_survey survey;
    int64_t flaw;

    SPX_TRY(pattern_triangle(context, job.pattern, false, &job.lower, &survey));
    SPX_TRY(matrix_create(context, job.pattern, job.dtype, NULL, out));
    SPX_TRY(SCRATCH(context, job.flaw, 1));
    SPX_TRY(context_zero(context, job.flaw, sizeof *job.flaw));
    job.rows = survey.flaw ? flaw_row(survey.flaw) : job.pattern->rows;
    job.out = (*out)->values;
    if (job.rows > 0)
        SPX_TRY(context->backend->solving->eliminate(context, &job));
    if (how.gives_root && !survey.flaw)
        SPX_TRY(take_lower_root(context, a, *out, out));
    SPX_TRY(context_copy_host(context, &flaw, job.flaw, sizeof flaw));
    SPX_TRY(context_check(context));
    return check_flaw(flaw ? flaw : survey.flaw, how.system_rows, true);
}

static spx_status take_diagonal(struct context *context, const struct matrix *a, double shift,
                                struct matrix **out)
{
    struct pattern *identity;

    SPX_TRY(pattern_repeated(context, NULL, a->pattern->rows, &identity));
    SPX_TRY(matrix_create(context, identity, a->dtype, NULL, out));
    return take_pivot_sets(context, (struct pivot_sets){a->pattern, a->dtype, a->values, 1, shift},
                           (*out)->values);
}

spx_status factor_matrix(struct context *context, struct matrix *a, struct factoring how, struct matrix **out)
{
    struct elimination job = {a->pattern, .dtype = a->dtype, .values = a->values, .shift = how.shift};
    const struct mirror *mirror;

    if (how.kind == SPX_JACOBI)
        return take_diagonal(context, a, how.shift, out);
    if (how.kind == SPX_IC0) {
        SPX_TRY(pattern_mirror(context, a->pattern, &mirror));
        job.pattern = mirror->whole;
        job.sources = mirror->sources;
        job.is_hermitian = true;
    }
    return eliminate(context, a->pattern, job, how, out);
}

struct wanted_factor {
    struct matrix *a;
    spx_precond kind;
};

static spx_status build_factor(struct context *context, struct plan *plan, void *owner, void *payload)
{
    const struct wanted_factor *wanted = owner;
    struct matrix **out = payload;

    SPX_TRY(factor_matrix(context, wanted->a, (struct factoring){wanted->kind}, out));
    return plan_keep_matrix(plan, *out);
}

spx_status matrix_factor(struct context *context, struct matrix *a, spx_precond kind, struct matrix **out)
{
    static const struct plan_type type = {sizeof(struct matrix *), build_factor};
    struct matrix **kept;

    SPX_TRY(plan_get(context, &a->plans[kind == SPX_IC0 ? MATRIX_IC0 : MATRIX_ILU0], &type,
                     &(struct wanted_factor){a, kind}, a->values_buffer->account, &kept));
    *out = *kept;
    return SPX_OK;
}

static spx_status run_factor(struct context *context, struct task *task)
{
    const struct request *request = task->request;
    const spx_precond kind = request->op == OP_ILU0  ? SPX_ILU0
                             : request->op == OP_IC0 ? SPX_IC0
                                                     : request->precond;
    struct matrix *a = task->operands[1].matrix, *factor;

    SPX_TRY(factor_matrix(
        context, a, (struct factoring){kind, request->shift, .gives_root = request->op == OP_IC0}, &factor));
    task_set_matrix(task, 0, factor);
    return SPX_OK;
}

const struct kernel factor_kernel = {.run = run_factor};
