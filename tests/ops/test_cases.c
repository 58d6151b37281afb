/* Runs the case table: worked cases against their written results, generated ones against the CPU. */
#include "protocol/ops.h"
#include "tests/ops/cases.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

/* Ways to pass the operands, none of which may change the result. */
enum manner { PLAIN, USED_OUTPUT, ALIASED, AS_CSC, SHARED, RESIDENT_FACTORS, MANNERS };
static const char *const manner_names[] = {"plain",  "into a used output", "into an input",
                                           "as CSC", "in shared arrays",   "with resident factors"};

enum { MOST_PRINTED = 12, MOST_INPUTS = 256 };
static int failures;

/* A test goes on after a wrong result, so that one run shows them all. */
static void complain(const struct op_case *c, spx_dtype dtype, const char *circumstance, const char *wrong)
{
    if (wrong && failures++ < MOST_PRINTED)
        printf("%s: %s [%s, %s]: %s\n", op_table[c->op].name, c->name, spx_dtype_name(dtype), circumstance,
               wrong);
}

static bool is_generated(const struct op_case *c)
{
    return !c->out[0] && c->status == SPX_OK;
}

static int dtypes_of(const struct op_case *c, spx_dtype *out)
{
    int count = 0;

    for (int d = 0; d < SPX_VALUE_DTYPES; d++)
        if (!c->dtypes || c->dtypes >> d & 1)
            out[count++] = (spx_dtype)d;
    return count;
}

static double tolerance(const struct op_case *c, spx_dtype dtype)
{
    const spx_dtype real = dtype_real(dtype);

    if (!c->rounds)
        return 0;
    return real == SPX_F16    ? 0x1p-10
           : real == SPX_BF16 ? 0x1p-7
                              : 16 * (real == SPX_F32 ? FLT_EPSILON : DBL_EPSILON);
}

/* An array like `model`, in which an element that an op forgets to write stands out. */
static struct value *rubbish_like(const struct value *model)
{
    struct value *value = value_create(model->meta, model->count);

    memset(value->data, 0xff, meta_bytes(&value->meta));
    for (int64_t i = 0; i < value->count && dtype_is_index(value->meta.dtype); i++)
        value_set(value, i, -77);
    return value;
}

/* Worked cases ******************************************************************************************/

static struct value *written_result(const struct op_case *c, int i, spx_dtype dtype)
{
    const bool is_magnitude = (c->op == OP_MAP && c->function == SPX_ABS) || c->reduction >= SPX_NORM1;

    return c->out[i] ? notation_read(c->out[i], is_magnitude ? dtype_real(dtype) : dtype, NULL) : NULL;
}

static spx_object **pass(const struct value *value, enum manner manner)
{
    if (manner == SHARED && value->meta.kind == SPX_DENSE && !dtype_is_index(value->meta.dtype))
        return upload_shared(value);
    return upload(client, value, manner == AS_CSC ? SPX_CSC : SPX_CSR);
}

static spx_object **output_for(const struct value *wanted, enum manner manner)
{
    if (!wanted || (manner != USED_OUTPUT && manner != SHARED))
        return slot();
    return wanted->meta.kind == SPX_DENSE ? pass(rubbish_like(wanted), manner) : put("{7}", SPX_F32);
}

static bool can_hold(const struct value *input, const struct value *result)
{
    return input->meta.kind == SPX_SPARSE ? result->meta.kind == SPX_SPARSE
                                          : meta_equal(&input->meta, &result->meta);
}

static const char *try_worked(const struct op_case *c, spx_dtype dtype, enum manner manner)
{
    const struct value *wanted[] = {written_result(c, 0, dtype), written_result(c, 1, dtype)},
                       *in[CASE_INPUTS] = {0};
    struct operands operands = {client, .dtype = dtype, .resident_factors = manner == RESIDENT_FACTORS};
    const char *wrong = NULL;

    operands.out[0] =
        c->before ? pass(notation_read(c->before, dtype, NULL), manner) : output_for(wanted[0], manner);
    operands.out[1] = output_for(wanted[1], manner);
    for (int i = 0; i < CASE_INPUTS; i++) {
        in[i] = c->in[i] ? notation_read(c->in[i], dtype, NULL) : NULL;
        spx_object **input = in[i] ? pass(in[i], manner) : slot();

        operands.in[i] = *input;
        if (manner == ALIASED && in[i] && wanted[0] && !c->before && can_hold(in[i], wanted[0]))
            operands.out[0] = input;
    }

    const spx_status status = case_submit(c, &operands);
    if (c->status != SPX_OK)
        return fixture_refusal(status, c->status, c->says);
    if (status != SPX_OK)
        return spx_error_message();
    for (int i = 0; i < CASE_OUTPUTS && wanted[i] && !wrong; i++)
        wrong = fixture_difference(*operands.out[i], wanted[i], tolerance(c, dtype));
    for (int i = 0; i < CASE_INPUTS && manner == PLAIN && !is_wrapped && !wrong; i++)
        wrong = in[i] && fixture_difference(operands.in[i], in[i], 0) ? "an input has changed" : NULL;
    return wrong;
}

static void run_worked(const struct op_case *c, spx_dtype dtype, enum manner manner)
{
    /* Integers cannot be resident factors, and a CSC matrix takes new values in its own order. */
    if ((manner == RESIDENT_FACTORS && (c->op == OP_FILL && c->like[0] == 'i')) ||
        (manner == AS_CSC && c->op == OP_SET_VALUES && !c->csr_order))
        manner = PLAIN;
    complain(c, dtype, manner_names[manner], try_worked(c, dtype, manner));
    fixture_clear();
}

START_TEST(worked_case_gives_its_result)
{
    const struct op_case *c = &op_cases[_i];
    spx_dtype dtypes[SPX_VALUE_DTYPES];
    const int count = dtypes_of(c, dtypes);

    failures = 0;
    for (int d = 0; d < count && !is_wrapped; d++)
        run_worked(c, dtypes[d], PLAIN);
    for (int manner = PLAIN + 1; manner < MANNERS; manner++)
        if (!is_wrapped || manner == 1 + _i % (MANNERS - 1))
            run_worked(c, dtypes[(_i + (is_wrapped ? 0 : manner)) % count], (enum manner)manner);
    ck_assert_msg(failures == 0, "%s: %s", op_table[c->op].name, c->name);
}
END_TEST

/* Generated cases ***************************************************************************************/

/* The cases of one sample and type share their inputs, and so their plans. */
struct inputs {
    const struct sample *sample;
    spx_dtype dtype;
    int count;
    struct input {
        const char *text;
        const struct value *value;
        spx_object *objects[2]; /* under test, and the reference's */
    } all[MOST_INPUTS];
};

static const struct input *input_for(struct inputs *inputs, const char *text)
{
    for (int i = 0; i < inputs->count; i++)
        if (strcmp(inputs->all[i].text, text) == 0)
            return &inputs->all[i];
    ck_assert_int_lt(inputs->count, MOST_INPUTS);

    struct input *input = &inputs->all[inputs->count++];
    *input = (struct input){text, notation_read(text, inputs->dtype, inputs->sample)};
    if (input->value) {
        input->objects[0] = *upload(client, input->value, SPX_CSR);
        input->objects[1] = reference ? *upload(reference, input->value, SPX_CSR) : input->objects[0];
    }
    return input;
}

static bool suits(const struct op_case *c, struct inputs *inputs)
{
    const struct sample *sample = inputs->sample;

    if ((c->op == OP_SPLIT_LU && sample->rows != sample->cols) ||
        (c->small_only && (int64_t)sample->rows * sample->cols > 1 << 20) ||
        ((c->reduction == SPX_MAX || c->reduction == SPX_MIN) && !(sample->rows && sample->cols)))
        return false;
    for (int i = 0; i < CASE_INPUTS; i++)
        if (c->in[i] && !input_for(inputs, c->in[i])->value)
            return false;
    return !c->before || input_for(inputs, c->before)->value;
}

/* Side 1 gives the reference's results; side 0 then writes over rubbish of their shape. */
static const char *compute(const struct op_case *c, struct inputs *inputs, int side,
                           struct value *const *model, struct value **results)
{
    struct operands operands = {side && reference ? reference : client, .dtype = inputs->dtype,
                                .sample = inputs->sample};

    for (int i = 0; i < CASE_INPUTS; i++)
        operands.in[i] = c->in[i] ? input_for(inputs, c->in[i])->objects[side] : NULL;
    for (int i = 0; i < CASE_OUTPUTS; i++) {
        const struct value *before = i == 0 && c->before ? input_for(inputs, c->before)->value
                                     : model && model[i] && model[i]->meta.kind == SPX_DENSE
                                         ? rubbish_like(model[i])
                                         : NULL;
        operands.out[i] = before ? upload(operands.client, before, SPX_CSR) : slot();
    }
    if (case_submit(c, &operands) != SPX_OK)
        return spx_error_message();
    for (int i = 0; i < CASE_OUTPUTS && *operands.out[i]; i++) {
        if (!(results[i] = download(*operands.out[i])))
            return spx_error_message();
        spx_object_release(*operands.out[i]);
        *operands.out[i] = NULL;
    }
    return NULL;
}

static const char *disorder(const struct value *a)
{
    for (int64_t p = 0; a->meta.kind == SPX_SPARSE && p < a->count; p++) {
        if (a->rows[p] < 0 || a->rows[p] >= a->meta.shape[0] || a->cols[p] < 0 ||
            a->cols[p] >= a->meta.shape[1])
            return "an entry lies outside the matrix";
        if (p > 0 &&
            (a->rows[p] == a->rows[p - 1] ? a->cols[p] <= a->cols[p - 1] : a->rows[p] < a->rows[p - 1]))
            return "the entries are not sorted and distinct";
    }
    return NULL;
}

/* The CPU is its own reference: it must repeat itself, whatever the output held. */
static const char *try_generated(const struct op_case *c, struct inputs *inputs)
{
    struct value *wanted[CASE_OUTPUTS] = {0}, *got[CASE_OUTPUTS] = {0};
    const char *wrong = compute(c, inputs, 1, NULL, wanted);

    wrong = wrong ? wrong : compute(c, inputs, 0, wanted, got);
    for (int i = 0; i < CASE_OUTPUTS && !wrong && wanted[i] && got[i]; i++) {
        wrong = value_difference(got[i], wanted[i], reference ? tolerance(c, inputs->dtype) : 0);
        wrong = wrong ? wrong : disorder(got[i]);
    }
    return wrong;
}

/* Where time is short a case takes one type on each sample, and so meets them all over the samples.
 * Under a wrapper it also takes only a third of the awkward ones. */
static bool takes_dtype(int case_index, int sample_index, spx_dtype dtype)
{
    const struct op_case *c = &op_cases[case_index];
    const bool is_medium = sample_index >= AWKWARD_SAMPLES;
    const bool takes_all = is_medium ? c->every_dtype && reference : !is_wrapped;
    spx_dtype dtypes[SPX_VALUE_DTYPES];
    const int count = dtypes_of(c, dtypes);

    if (is_wrapped && !is_medium && (case_index + sample_index) % 3 != 0)
        return false;
    for (int d = 0; d < count; d++)
        if (dtypes[d] == dtype && (takes_all || d == sample_index % count))
            return true;
    return false;
}

static void run_generated(int sample_index, spx_dtype dtype)
{
    static struct inputs inputs;

    inputs = (struct inputs){&samples[sample_index], dtype};
    for (int i = 0; i < op_case_count; i++) {
        const struct op_case *c = &op_cases[i];

        if (!is_generated(c) || !takes_dtype(i, sample_index, dtype) || !suits(c, &inputs))
            continue;
        if (is_racechecked) /* which may spend minutes on one */
            printf("%s: %s [%s]\n", op_table[c->op].name, c->name, spx_dtype_name(dtype));
        complain(c, dtype, inputs.sample->name, try_generated(c, &inputs));
    }
    for (int i = 0; i < inputs.count && !is_wrapped; i++)
        if (inputs.all[i].value)
            EXPECT_VALUE(inputs.all[i].objects[0], inputs.all[i].value);
    fixture_clear();
}

START_TEST(generated_cases_match_the_reference)
{
    failures = 0;
    for (int dtype = 0; dtype < SPX_VALUE_DTYPES; dtype++)
        run_generated(_i, (spx_dtype)dtype);
    ck_assert_msg(failures == 0, "%d wrong results on the sample \"%s\"", failures, samples[_i].name);
}
END_TEST

/* The ways in and out are left to test_formats.c and test_rules.c. The samples have no sound pivots,
 * so the solves' generated cases are in tests/python. */
START_TEST(every_op_has_both_kinds_of_case)
{
    const uint64_t transfers = OPTION(REGION_OFFSET);
    bool covered[OP_COUNT][2] = {
        [OP_ASSEMBLE][1] = true,     [OP_INDICES] = {true, true}, [OP_SHARE] = {true, true},
        [OP_SPSV][1] = true,         [OP_ILU0][1] = true,         [OP_IC0][1] = true,
        [OP_PRECONDITION][1] = true, [OP_SOLVE][1] = true};

    for (int i = 0; i < op_case_count; i++)
        covered[op_cases[i].op][is_generated(&op_cases[i])] = true;
    for (int op = 0; op < OP_COUNT; op++)
        if (op_table[op].infer && !(op_table[op].options & transfers))
            ck_assert_msg(covered[op][0] && covered[op][1], "%s lacks a case", op_table[op].name);
}
END_TEST

void add_case_tests(Suite *suite)
{
    TCase *worked = fixture_add_case(suite, "worked");

    tcase_add_test(worked, every_op_has_both_kinds_of_case);
    for (int i = 0; i < op_case_count; i++)
        if (!is_generated(&op_cases[i]))
            tcase_add_loop_test(worked, worked_case_gives_its_result, i, i + 1);
    tcase_add_loop_test(fixture_add_case(suite, "awkward"), generated_cases_match_the_reference, 0,
                        AWKWARD_SAMPLES);
    for (int i = AWKWARD_SAMPLES; i < SAMPLES; i++)
        tcase_add_loop_test(fixture_add_case(suite, samples[i].name), generated_cases_match_the_reference, i,
                            i + 1);
}
