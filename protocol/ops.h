/* The op table: one row drives an op's decoding, checks, statistics, help and reference entry. */
#pragma once

#include "protocol/request.h"

enum option {
    OPTION_ALPHA,
    OPTION_BETA,
    OPTION_TRANS_A,
    OPTION_TRANS_B,
    OPTION_VENDOR,
    OPTION_DTYPE,
    OPTION_ORDER,
    OPTION_SHAPE,
    OPTION_FORMAT,
    OPTION_BASE,
    OPTION_COUNT,
    OPTION_CSR_ORDER,
    OPTION_CONJUGATE,
    OPTION_FUNCTION,
    OPTION_P,
    OPTION_Q,
    OPTION_REDUCTION,
    OPTION_AXIS,
    OPTION_THRESHOLD,
    OPTION_K,
    OPTION_START,
    OPTION_STEP,
    OPTION_KEEP,
    OPTION_PLAIN,
    OPTION_UPPER,
    OPTION_UNIT,
    OPTION_SHIFT,
    OPTION_METHOD,
    OPTION_PRECOND,
    OPTION_GUESS,
    OPTION_RTOL,
    OPTION_ATOL,
    OPTION_MAXITER,
    OPTION_RESTART,
    OPTION_HISTORY,
    OPTION_PROGRESS,
    OPTION_OFFSET,
    OPTION_REGION_OFFSET,
    OPTION_SIZE,
    OPTION_DATA,
    OPTION_NAME,
    OPTION_SHARING,
    OPTION_VOLATILE,
    OPTION_VERSION,
    OPTION_DEVICE,
    OPTION_RING,
    OPTION_FUSION,
    OPTION_TARGET,
    OPTION_DEADLINE_US, /* every op takes it */
    OPTIONS
};

#define OPTION(name) (UINT64_C(1) << OPTION_##name)

enum role {
    ROLE_DENSE = 1 << SPX_DENSE,
    ROLE_SPARSE = 1 << SPX_SPARSE,
    ROLE_READ = 1 << 3,
    ROLE_WRITTEN = 1 << 4,
    ROLE_OPTIONAL = 1 << 5,
    ROLE_INDEX = 1 << 6,    /* i32 or i64; other inputs have the op's type */
    ROLE_REGION = 1 << 7,   /* a shared array used as plain bytes; never poisoned */
    ROLE_STREAMED = 1 << 8, /* read once, in step with the output: may be the output, or in host memory */
    ROLE_TRANS_A = 1 << 9,  /* the option trans_a applies to it */
    ROLE_TRANS_B = 1 << 10,
    ROLE_AS_STORED = 1 << 11, /* a sparse matrix that the kernel takes with its transposed flag unresolved */
};

struct operand_spec {
    const char *name;
    unsigned roles;
};

/* in[] and out[] are indexed by slot, and in[] is NULL where nothing is read. */
typedef spx_status infer_fn(const struct request *request, const spx_meta *const *in, spx_meta *out);

struct op_spec {
    const char *name;
    const char *formula;
    struct operand_spec operands[MAX_OPERANDS]; /* outputs first */
    uint64_t options;
    unsigned dtypes; /* bit d is set where the op serves spx_dtype d; 0 for ops without a type */
    infer_fn *infer;
};

extern const struct op_spec op_table[OP_COUNT];

void request_init(struct request *request, enum op op);

/* How this request uses a slot. A dense result is also read when beta is not zero, or it holds a guess. */
static inline unsigned request_roles(const struct request *request, int slot)
{
    if (slot >= MAX_OPERANDS)
        return ROLE_DENSE | ROLE_READ | ROLE_OPTIONAL;

    const unsigned roles = op_table[request->op].operands[slot].roles;
    const bool is_dense_result = slot == 0 && (roles & (ROLE_WRITTEN | ROLE_SPARSE)) == ROLE_WRITTEN;
    return is_dense_result && (request_has_beta(request) || request->has_guess) ? roles | ROLE_READ : roles;
}

static inline bool roles_are_output(unsigned roles)
{
    return (roles & (ROLE_WRITTEN | ROLE_REGION)) == ROLE_WRITTEN;
}

const char *request_slot_name(const struct request *request, int slot);

struct inference {
    spx_meta out[MAX_OPERANDS]; /* by slot; kind is SPX_NONE where there is no output */
    spx_dtype dtype;            /* the op's: that of its first input of values, else of its output */
};

/* Checks a request against what its ids now name (`bound`, by slot; NULL where nothing) and says what it
 * gives. Pure: libspx and the front end both call it. */
spx_status request_infer(const struct request *request, const spx_meta *const *bound, struct inference *out);

/* Puts the op's name before this thread's message. */
spx_status request_blame(const struct request *request, spx_status status);
