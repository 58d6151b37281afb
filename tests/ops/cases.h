/* The case table. Values are written as in notation.h. */
#pragma once

#include "protocol/request.h"
#include "tests/ops/fixture.h"

enum { CASE_INPUTS = 3, CASE_OUTPUTS = 2, ALL_PLACES = -2 };

/* A case with neither `out` nor `status` is generated: it runs on every sample, against the CPU. */
struct op_case {
    const char *name;
    enum op op;
    const char *in[CASE_INPUTS], *out[CASE_OUTPUTS];
    const char *before; /* what the output holds at first */
    unsigned dtypes;    /* bit d is set for spx_dtype d; 0 is the six value types */
    bool rounds;        /* the result need not be exact */
    bool every_dtype;   /* on every medium sample, where other cases take the types in turn */
    bool small_only;    /* its result has m x n elements */
    spx_status status;
    const char *says;

    const char *alpha, *beta;
    const char *like; /* a value of the type, shape and order to ask for */
    spx_trans trans_a, trans_b;
    spx_function function;
    spx_reduction reduction;
    spx_axis axis;
    spx_format format;
    spx_order order;
    spx_method method;
    spx_precond precond;
    double p, q, threshold, shift;
    int64_t k;
    spx_range ranges[SPX_MAX_NDIM]; /* a count of ALL_PLACES takes as many as there are */
    int base;
    bool vendor, conjugate, csr_order, upper, unit;
};

extern const struct op_case op_cases[];
extern const int op_case_count;

/* A case's operands, as objects of one client. */
struct operands {
    spx_client *client;
    spx_object *in[CASE_INPUTS], **out[CASE_OUTPUTS];
    spx_dtype dtype;
    const struct sample *sample;
    bool resident_factors;
};

spx_status case_submit(const struct op_case *c, const struct operands *operands);

void add_case_tests(Suite *suite);
void add_rule_tests(Suite *suite);
void add_format_tests(Suite *suite);
void add_solve_tests(Suite *suite);
