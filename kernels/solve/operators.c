/* Setting up and applying A and M^-1. */
#include "kernels/solve/operators.h"

#include "kernels/solve/factor.h"
#include "kernels/solve/pivots.h"
#include "kernels/solve/substitute.h"

#include <inttypes.h>

/* The value sets, one after the other, are that matrix's values as they are. */
static spx_status join_systems(struct context *context, const struct task *task, struct operators *operators)
{
    const struct operand *values = &task->operands[SOLVE_VALUES];
    struct pattern *pattern;

    if (operators->joined)
        return SPX_OK;
    SPX_TRY(pattern_repeated(context, operators->a->pattern, meta_rows(values->meta), &pattern));
    return matrix_create(context, pattern, task->dtype, values->buffer, &operators->joined);
}

static spx_status use_factor(struct context *context, const struct task *task, struct operators *operators,
                             struct krylov *k, struct matrix *m)
{
    const spx_method method = task->request->method;
    struct pattern_survey survey;
    struct triangle triangle;

    SPX_TRY(pattern_triangle(context, m->pattern, false, &triangle, &survey));
    if (survey.has_lower != survey.has_upper && (method == SPX_CG || method == SPX_MINRES))
        return spx_fail(SPX_ERR_INVALID,
                        "the preconditioner is triangular, but this method needs a Hermitian "
                        "one; make it with precondition, from a Hermitian matrix");
    k->has_triangles = survey.has_lower || survey.has_upper;
    k->pivots_stride = m->pattern->rows == k->rows ? 0 : k->rows;
    if (!k->has_triangles)
        return matrix_pivots(context, m, &k->pivots);

    const int64_t count = m->pattern->rows == k->rows ? k->systems : 1;
    operators->lower = (struct substitution){m, .unit = true, .count = count, .row_stride = 1};
    operators->upper = (struct substitution){m, .upper = true, .count = count, .row_stride = 1};
    SPX_TRY(substitution_prepare(context, &operators->lower));
    return substitution_prepare(context, &operators->upper);
}

static spx_status precondition_batch(struct context *context, const struct task *task,
                                     struct operators *operators, struct krylov *k)
{
    const struct factoring how = {task->request->precond, .system_rows = k->rows};
    struct matrix *m;
    void *pivots;

    if (how.kind != SPX_JACOBI) {
        SPX_TRY(join_systems(context, task, operators));
        SPX_TRY(factor_matrix(context, operators->joined, how, &m));
        return use_factor(context, task, operators, k, m);
    }
    SPX_TRY(context_scratch(context, k->systems * k->rows, spx_dtype_size(k->dtype), &pivots));
    k->pivots = pivots;
    k->pivots_stride = k->rows;
    return take_pivot_sets(
        context, (struct pivot_sets){operators->a->pattern, k->dtype, k->values, k->systems}, pivots);
}

spx_status operators_init(struct context *context, const struct task *task, struct operators *out,
                          struct krylov *k)
{
    const struct operand *values = &task->operands[SOLVE_VALUES];
    const spx_precond precond = task->request->precond;
    struct matrix *a = out->a = task->operands[SOLVE_A].matrix, *m = task->operands[SOLVE_M].matrix;

    k->a = (struct csr){a->pattern->offsets, a->pattern->columns};
    k->nnz = a->pattern->nnz;
    k->values = values->meta ? values->data : a->values;
    k->values_stride = values->meta ? k->nnz : 0;
    if (values->meta && meta_cols(values->meta) != k->nnz)
        return spx_fail(SPX_ERR_SHAPE, "each set has %" PRId64 " values but A has %" PRId64 " entries",
                        meta_cols(values->meta), k->nnz);
    if (k->rows == 0 || k->systems == 0 || (!m && precond == SPX_NO_PRECOND))
        return SPX_OK;
    if (!m && values->meta)
        return precondition_batch(context, task, out, k);
    if (precond == SPX_JACOBI)
        return matrix_pivots(context, a, &k->pivots);
    if (!m)
        SPX_TRY(matrix_factor(context, a, precond, &m));
    return use_factor(context, task, out, k, m);
}

spx_status operators_prepare(struct context *context, const struct task *task, struct operators *operators,
                             const struct krylov *k)
{
    if (task->operands[SOLVE_VALUES].meta && k->rows > 0)
        SPX_TRY(join_systems(context, task, operators));

    struct matrix *a = operators->joined ? operators->joined : operators->a;
    const size_t count = operators->joined ? 1 : (size_t)k->systems;

    request_init(&operators->request, OP_SPMV);
    operators->vector = meta_vector(k->dtype, a->pattern->rows);
    SPX_TRY(context_host_scratch(context, count * sizeof *operators->products, &operators->products));
    for (struct task *product = operators->products; product < operators->products + count; product++) {
        *product = (struct task){.request = &operators->request,
                                 .dtype = k->dtype,
                                 .kernel = context->backend->kernel(&operators->request, SPX_SPARSE, false),
                                 .operands = {{&operators->vector}, {.matrix = a}, {&operators->vector}},
                                 .is_frugal = true,
                                 .cost_bytes = matrix_bytes(a)};
        SPX_TRY(product->kernel->prepare(context, product));
    }
    return SPX_OK;
}

static spx_status multiply(struct context *context, struct operators *operators, const struct krylov *k,
                           char *from, char *to)
{
    const size_t count = operators->joined ? 1 : (size_t)k->systems;
    const size_t stride_bytes = (size_t)k->stride * spx_dtype_size(k->dtype);
    struct context unfenced = *context;
    struct task *group[MAX_GROUP];

    unfenced.has_more_launches = true;
    for (size_t t = 0; t < count; t++) {
        struct task *product = group[t % MAX_GROUP] = &operators->products[t];

        product->operands[0].data = to + t * stride_bytes;
        product->operands[2].data = from + t * stride_bytes;
        if (t + 1 == count || (t + 1) % MAX_GROUP == 0)
            SPX_TRY(product->kernel->launch(&unfenced, group, t % MAX_GROUP + 1));
    }
    return SPX_OK;
}

static spx_status substitute(struct context *context, struct substitution *job, const struct krylov *k,
                             const void *from, void *to)
{
    job->count = SPX_MIN_OF(job->count, k->systems);
    job->count_stride = k->stride;
    job->b = from;
    job->x = to;
    return context->backend->solving->substitute(context, job);
}

spx_status operators_apply(struct context *context, struct operators *operators, const struct krylov *k,
                           struct instruction instruction)
{
    void *from = k->vectors[instruction.from], *to = k->vectors[instruction.to];

    if (instruction.phase == PHASE_MULTIPLY)
        return multiply(context, operators, k, from, to);
    SPX_TRY(substitute(context, &operators->lower, k, from, k->vectors[VECTOR_HALFWAY]));
    return substitute(context, &operators->upper, k, k->vectors[VECTOR_HALFWAY], to);
}
