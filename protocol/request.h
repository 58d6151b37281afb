/* A request as both ends hold it. It is free of the codec, so that kernels can read it. */
#pragma once

#include "protocol/meta.h"

#define SPX_PROTOCOL_VERSION 1
#define SPX_MAX_FRAME_BYTES (1 << 20)
#define SPX_MAX_INLINE_BYTES (1 << 19)
#define SPX_MAX_IN_FLIGHT 1024
#define SPX_MAX_ID (1 << 18)

enum op {
    OP_SPMV,
    OP_SPMM,
    OP_AXPBY,
    OP_DOT,
    OP_RELEASE,
    OP_UPLOAD,
    OP_WRITE,
    OP_READ,
    OP_SHARE,
    OP_ASSEMBLE,
    OP_INDICES,
    OP_VALUES,
    OP_SET_VALUES,
    OP_SPGEMM,
    OP_SDDMM,
    OP_ADD,
    OP_SUB,
    OP_MUL,
    OP_DIV,
    OP_MAP,
    OP_SCALE,
    OP_CAST,
    OP_COPY,
    OP_REDUCE,
    OP_TRANSPOSE,
    OP_TO_DENSE,
    OP_TO_SPARSE,
    OP_PRUNE,
    OP_TOPK,
    OP_TRIL,
    OP_TRIU,
    OP_SPLIT_LU,
    OP_DIAGONAL,
    OP_DIAGONAL_POSITIONS,
    OP_SELECT,
    OP_PICK,
    OP_STACK,
    OP_FILL,
    OP_RESHAPE,
    OP_GATHER,
    OP_SCATTER,
    OP_SLICE,
    OP_PASTE,
    OP_SPSV,
    OP_ILU0,
    OP_IC0,
    OP_PRECONDITION,
    OP_SOLVE,
    OP_PUBLISH,
    OP_OPEN,
    OP_REMOVE,
    OP_LIST,
    OP_HELLO,
    OP_STATUS,
    OP_STATISTICS,
    OP_CANCEL,
    OP_STOP,
    OP_COUNT
};

/* A request names objects in slots: the op's operands in the table's order, then resident factors. */
enum { MAX_OPERANDS = 6, SLOT_ALPHA = MAX_OPERANDS, SLOT_BETA, SLOT_COUNT };

/* A solve's slots, and the columns of its details. */
enum { SOLVE_X, SOLVE_DETAILS, SOLVE_A, SOLVE_B, SOLVE_M, SOLVE_VALUES };
enum { DETAILS_STOP, DETAILS_ITERATIONS, DETAILS_RESIDUAL, DETAILS_HISTORY };

/* alpha or beta: a number, or the id of a resident scalar. */
struct factor {
    double re, im;
    uint64_t id;
};

/* A string or binary value that lies elsewhere. */
struct bytes {
    const char *data;
    size_t size;
};

/* The op table says which options each op reads; request_init gives their defaults. */
struct request {
    uint64_t sequence;
    enum op op;
    uint32_t ids[MAX_OPERANDS]; /* 0 where an operand is left out */
    spx_trans trans_a, trans_b;
    bool vendor, conjugate, csr_order, is_volatile, has_guess, is_plain, keeps;
    struct factor alpha, beta;
    int64_t deadline_us;

    spx_meta meta; /* the options dtype, order and shape */
    spx_format format;
    spx_function function;
    spx_reduction reduction;
    spx_axis axis;
    spx_sharing sharing;
    bool ring, fusion;
    double p, q, threshold;
    int64_t k, count, base;
    int64_t start[SPX_MAX_NDIM], step[SPX_MAX_NDIM];
    int64_t offset, region_offset, size;
    int64_t version, device, target;
    struct bytes data, name;

    spx_method method;
    spx_precond precond;
    bool upper, unit, progress;
    double shift, rtol, atol;
    int64_t maxiter, restart, history;
};

static inline uint32_t request_id(const struct request *request, int slot)
{
    return slot < MAX_OPERANDS ? request->ids[slot]
                               : (uint32_t)(slot == SLOT_ALPHA ? request->alpha.id : request->beta.id);
}

static inline bool request_has_beta(const struct request *request)
{
    return request->beta.id || request->beta.re != 0 || request->beta.im != 0;
}
