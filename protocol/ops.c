/* The op table. */
#include "protocol/ops.h"

#include "protocol/infer.h"

#define DTYPE(name) (1U << SPX_##name)
#define REAL_TYPES (DTYPE(F32) | DTYPE(F64) | DTYPE(F16) | DTYPE(BF16))
#define VALUE_TYPES (REAL_TYPES | DTYPE(C64) | DTYPE(C128))
#define FULL_TYPES (DTYPE(F32) | DTYPE(F64) | DTYPE(C64) | DTYPE(C128))
#define ALL_TYPES (VALUE_TYPES | DTYPE(I32) | DTYPE(I64))

#define FACTORS (OPTION(ALPHA) | OPTION(BETA))
#define TRANSPOSES (OPTION(TRANS_A) | OPTION(TRANS_B))
#define META (OPTION(DTYPE) | OPTION(SHAPE) | OPTION(ORDER))
#define RANGES (OPTION(START) | OPTION(STEP) | OPTION(SHAPE))
#define SPAN (OPTION(REGION_OFFSET) | OPTION(SIZE))

enum {
    DENSE_IN = ROLE_DENSE | ROLE_READ,
    SPARSE_IN = ROLE_SPARSE | ROLE_READ,
    ANY_IN = DENSE_IN | SPARSE_IN,
    INDEX_IN = DENSE_IN | ROLE_INDEX,
    DENSE_OUT = ROLE_DENSE | ROLE_WRITTEN,
    SPARSE_OUT = ROLE_SPARSE | ROLE_WRITTEN,
    ANY_OUT = DENSE_OUT | SPARSE_OUT,
    REGION = DENSE_IN | ROLE_REGION | ROLE_OPTIONAL,
};

#define ARITHMETIC                                                                                           \
    {                                                                                                        \
        {"out", ANY_OUT}, {"a", ANY_IN | ROLE_STREAMED},                                                     \
        {                                                                                                    \
            "b", ANY_IN | ROLE_STREAMED                                                                      \
        }                                                                                                    \
    }
#define SPARSE_TO_SPARSE                                                                                     \
    {                                                                                                        \
        {"out", SPARSE_OUT},                                                                                 \
        {                                                                                                    \
            "A", SPARSE_IN                                                                                   \
        }                                                                                                    \
    }

_Static_assert(OP_COUNT <= SPX_MAX_OPS, "a report has a row for each op");
_Static_assert(OPTIONS < 64, "a set of options is the bits of a uint64_t");

/* clang-format off */
const struct op_spec op_table[OP_COUNT] = {
    [OP_SPMV] = {"spmv", "y = alpha op(A) x + beta y",
        {{"y", DENSE_OUT}, {"A", SPARSE_IN | ROLE_TRANS_A}, {"x", DENSE_IN}, {"values", DENSE_IN | ROLE_OPTIONAL}},
        FACTORS | OPTION(TRANS_A) | OPTION(VENDOR), VALUE_TYPES, infer_spmv},
    [OP_SPMM] = {"spmm", "C = alpha op(A) op(B) + beta C, where one of A and B is sparse",
        {{"C", DENSE_OUT}, {"A", ANY_IN | ROLE_TRANS_A | ROLE_AS_STORED},
         {"B", ANY_IN | ROLE_TRANS_B | ROLE_AS_STORED}, {"values", DENSE_IN | ROLE_OPTIONAL}},
        FACTORS | TRANSPOSES, VALUE_TYPES, infer_spmm},
    [OP_SPGEMM] = {"spgemm", "C = alpha op(A) op(B), only at the positions of structure if it is given",
        {{"C", SPARSE_OUT}, {"A", SPARSE_IN | ROLE_TRANS_A}, {"B", SPARSE_IN | ROLE_TRANS_B},
         {"structure", SPARSE_IN | ROLE_OPTIONAL}},
        OPTION(ALPHA) | TRANSPOSES, VALUE_TYPES, infer_spgemm},
    [OP_SDDMM] = {"sddmm", "out = alpha op(U) op(V) + beta S, at the positions of S",
        {{"out", SPARSE_OUT}, {"S", SPARSE_IN}, {"U", DENSE_IN | ROLE_TRANS_A}, {"V", DENSE_IN | ROLE_TRANS_B}},
        FACTORS | TRANSPOSES, VALUE_TYPES, infer_sddmm},

    [OP_SPSV] = {"spsv", "op(T) x = b, where T is the lower or upper triangle of A, for each column of b",
        {{"x", DENSE_OUT}, {"A", SPARSE_IN | ROLE_TRANS_A}, {"b", DENSE_IN}},
        OPTION(TRANS_A) | OPTION(UPPER) | OPTION(UNIT), FULL_TYPES, infer_spsv},
    [OP_ILU0] = {"ilu0", "out = L - I + U, where L U = A + shift I at the positions of A",
        SPARSE_TO_SPARSE, OPTION(SHIFT), FULL_TYPES, infer_factor},
    [OP_IC0] = {"ic0", "out = L, where L L^H = A + shift I at the positions of A's lower triangle",
        SPARSE_TO_SPARSE, OPTION(SHIFT), FULL_TYPES, infer_factor},
    [OP_PRECONDITION] = {"precondition", "out = L - I + U, where L U is a preconditioner for A + shift I",
        SPARSE_TO_SPARSE, OPTION(PRECOND) | OPTION(SHIFT), FULL_TYPES, infer_factor},
    [OP_SOLVE] = {"solve", "A x = b by iteration, for each column of b or each set of values",
        {{"x", DENSE_OUT}, {"details", DENSE_OUT | ROLE_OPTIONAL}, {"A", SPARSE_IN}, {"b", DENSE_IN},
         {"M", SPARSE_IN | ROLE_OPTIONAL}, {"values", DENSE_IN | ROLE_OPTIONAL}},
        OPTION(METHOD) | OPTION(PRECOND) | OPTION(GUESS) | OPTION(RTOL) | OPTION(ATOL) | OPTION(MAXITER) |
        OPTION(RESTART) | OPTION(HISTORY) | OPTION(PROGRESS), FULL_TYPES, infer_solve},

    [OP_ADD] = {"add", "out = a + b, on the union of two patterns or broadcast", ARITHMETIC,
        0, VALUE_TYPES, infer_arithmetic},
    [OP_SUB] = {"sub", "out = a - b, on the union of two patterns or broadcast", ARITHMETIC,
        0, VALUE_TYPES, infer_arithmetic},
    [OP_MUL] = {"mul", "out = a b element by element, on the intersection of two patterns or broadcast", ARITHMETIC,
        0, VALUE_TYPES, infer_arithmetic},
    [OP_DIV] = {"div", "out = a / b element by element, on the intersection of two patterns or broadcast", ARITHMETIC,
        0, VALUE_TYPES, infer_arithmetic},
    [OP_MAP] = {"map", "out = function(a; p, q) for each stored value",
        {{"out", ANY_OUT}, {"a", ANY_IN | ROLE_STREAMED}},
        OPTION(FUNCTION) | OPTION(P) | OPTION(Q), VALUE_TYPES, infer_map},
    [OP_SCALE] = {"scale", "out = alpha diag(rows) a diag(cols)",
        {{"out", ANY_OUT}, {"a", ANY_IN | ROLE_STREAMED}, {"rows", DENSE_IN | ROLE_OPTIONAL},
         {"cols", DENSE_IN | ROLE_OPTIONAL}},
        OPTION(ALPHA), VALUE_TYPES, infer_scale},
    [OP_CAST] = {"cast", "out = a in another type",
        {{"out", ANY_OUT}, {"a", ANY_IN | ROLE_STREAMED}}, OPTION(DTYPE), ALL_TYPES, infer_cast},
    [OP_COPY] = {"copy", "out = a",
        {{"out", ANY_OUT}, {"a", ANY_IN | ROLE_STREAMED | ROLE_AS_STORED}}, 0, ALL_TYPES, infer_same},
    [OP_REDUCE] = {"reduce", "out = a sum, count, extreme or norm of each row, of each column, or of all of a",
        {{"out", DENSE_OUT}, {"a", ANY_IN | ROLE_AS_STORED}},
        OPTION(REDUCTION) | OPTION(AXIS), VALUE_TYPES, infer_reduce},

    [OP_TRANSPOSE] = {"transpose", "out = a transposed, and conjugated if asked",
        {{"out", ANY_OUT}, {"a", ANY_IN | ROLE_AS_STORED}}, OPTION(CONJUGATE), ALL_TYPES, infer_transpose},
    [OP_TO_DENSE] = {"to_dense", "out = every element of a, in the given order",
        {{"out", DENSE_OUT}, {"a", ANY_IN | ROLE_AS_STORED}}, OPTION(ORDER), ALL_TYPES, infer_to_dense},
    [OP_TO_SPARSE] = {"to_sparse", "out = the elements of a that are NaN or over threshold in magnitude",
        {{"out", SPARSE_OUT}, {"a", DENSE_IN}}, OPTION(THRESHOLD), VALUE_TYPES, infer_to_sparse},
    [OP_PRUNE] = {"prune", "out = the entries of A that are NaN or over threshold in magnitude",
        SPARSE_TO_SPARSE, OPTION(THRESHOLD), VALUE_TYPES, infer_to_sparse},
    [OP_TOPK] = {"topk", "out = the k largest of each row of a, ties to the lower column",
        {{"out", ANY_OUT}, {"indices", DENSE_OUT | ROLE_OPTIONAL}, {"a", ANY_IN}}, OPTION(K), REAL_TYPES, infer_topk},
    [OP_TRIL] = {"tril", "out = the entries of A with column - row <= k",
        SPARSE_TO_SPARSE, OPTION(K), VALUE_TYPES, infer_same},
    [OP_TRIU] = {"triu", "out = the entries of A with column - row >= k",
        SPARSE_TO_SPARSE, OPTION(K), VALUE_TYPES, infer_same},
    [OP_SPLIT_LU] = {"split_lu", "L = I + the part of A below its diagonal; U = the rest of A",
        {{"L", SPARSE_OUT}, {"U", SPARSE_OUT}, {"A", SPARSE_IN}}, 0, VALUE_TYPES, infer_split_lu},
    [OP_DIAGONAL] = {"diagonal", "out = the elements of A with column - row = k",
        {{"out", DENSE_OUT}, {"A", SPARSE_IN | ROLE_AS_STORED}}, OPTION(K), VALUE_TYPES, infer_diagonal},
    [OP_DIAGONAL_POSITIONS] = {"diagonal_positions", "out[i] = where A[i, i] lies in CSR or CSC order, or -1",
        {{"out", DENSE_OUT}, {"A", SPARSE_IN | ROLE_AS_STORED}}, OPTION(FORMAT), VALUE_TYPES, infer_diagonal_positions},
    [OP_SELECT] = {"select", "out[i, j] = A[rows[i], cols[j]]",
        {{"out", SPARSE_OUT}, {"A", SPARSE_IN}, {"rows", INDEX_IN | ROLE_OPTIONAL}, {"cols", INDEX_IN | ROLE_OPTIONAL}},
        0, VALUE_TYPES, infer_select},
    [OP_PICK] = {"pick", "out[i] = A[rows[i], cols[i]]",
        {{"out", DENSE_OUT}, {"A", SPARSE_IN | ROLE_AS_STORED}, {"rows", INDEX_IN}, {"cols", INDEX_IN}},
        0, VALUE_TYPES, infer_pick},
    [OP_STACK] = {"stack", "out = A above B (axis row), or A beside B (axis col)",
        {{"out", SPARSE_OUT}, {"A", SPARSE_IN}, {"B", SPARSE_IN}}, OPTION(AXIS), VALUE_TYPES, infer_stack},

    [OP_FILL] = {"fill", "every element of out = alpha",
        {{"out", DENSE_OUT}}, META | OPTION(ALPHA), ALL_TYPES, infer_fill},
    [OP_RESHAPE] = {"reshape", "out = the memory of x under another shape and order",
        {{"out", DENSE_OUT}, {"x", DENSE_IN | ROLE_STREAMED}}, OPTION(SHAPE) | OPTION(ORDER), ALL_TYPES, infer_reshape},
    [OP_AXPBY] = {"axpby", "y = alpha x + beta y",
        {{"y", DENSE_OUT}, {"x", DENSE_IN | ROLE_STREAMED}}, FACTORS, VALUE_TYPES, infer_same},
    [OP_DOT] = {"dot", "out = the sum of conj(x) y",
        {{"out", DENSE_OUT}, {"x", DENSE_IN | ROLE_STREAMED}, {"y", DENSE_IN | ROLE_STREAMED}},
        OPTION(PLAIN), VALUE_TYPES, infer_dot},
    [OP_GATHER] = {"gather", "out[i] = x[indices[i]]",
        {{"out", DENSE_OUT}, {"x", DENSE_IN}, {"indices", INDEX_IN}}, 0, ALL_TYPES, infer_gather},
    [OP_SCATTER] = {"scatter", "y[indices[i]] = x[i]; the last of equal indices wins",
        {{"y", DENSE_OUT | ROLE_READ}, {"x", DENSE_IN}, {"indices", INDEX_IN}}, OPTION(KEEP), ALL_TYPES, infer_scatter},
    [OP_SLICE] = {"slice", "out = a range of a along each axis",
        {{"out", ANY_OUT}, {"a", ANY_IN | ROLE_AS_STORED}}, RANGES, ALL_TYPES, infer_slice},
    [OP_PASTE] = {"paste", "a range of y along each axis = x, broadcast, or else alpha",
        {{"y", DENSE_OUT | ROLE_READ}, {"x", DENSE_IN | ROLE_OPTIONAL}}, RANGES | OPTION(ALPHA) | OPTION(KEEP),
        ALL_TYPES, infer_paste},

    [OP_ASSEMBLE] = {"assemble", "A = the CSR, CSC or COO arrays, validated, sorted and summed",
        {{"A", SPARSE_OUT}, {"row_index", INDEX_IN}, {"col_index", INDEX_IN}, {"values", DENSE_IN}},
        OPTION(FORMAT) | OPTION(SHAPE) | OPTION(BASE), VALUE_TYPES, infer_assemble},
    [OP_INDICES] = {"indices", "row_index, col_index = the pattern of A, which has count entries, as CSR, CSC or COO",
        {{"row_index", DENSE_OUT}, {"col_index", DENSE_OUT}, {"A", SPARSE_IN | ROLE_AS_STORED}},
        OPTION(FORMAT) | OPTION(DTYPE) | OPTION(BASE) | OPTION(COUNT), VALUE_TYPES, infer_indices},
    [OP_VALUES] = {"values", "out = the count stored values of A, in CSR or CSC order",
        {{"out", DENSE_OUT}, {"A", SPARSE_IN | ROLE_AS_STORED}}, OPTION(FORMAT) | OPTION(COUNT), VALUE_TYPES, infer_values},
    [OP_SET_VALUES] = {"set_values", "out = the pattern of A with new values",
        {{"out", SPARSE_OUT}, {"A", SPARSE_IN | ROLE_AS_STORED}, {"values", DENSE_IN}},
        OPTION(CSR_ORDER), VALUE_TYPES, infer_set_values},

    [OP_SHARE] = {"share", "x = zeros in a new shared region, whose descriptor comes with the reply",
        {{"x", DENSE_OUT}}, META, VALUE_TYPES, infer_share},
    [OP_UPLOAD] = {"upload", "x = the given bytes, then zeros",
        {{"x", DENSE_OUT}, {"region", REGION}}, META | SPAN | OPTION(DATA), ALL_TYPES, infer_upload},
    [OP_WRITE] = {"write", "the bytes of x from offset on = the given bytes",
        {{"x", DENSE_OUT | ROLE_READ}, {"region", REGION}}, OPTION(OFFSET) | SPAN | OPTION(DATA), ALL_TYPES, infer_write},
    [OP_READ] = {"read", "the region, or else the reply, gets size bytes of x from offset on",
        {{"region", REGION | ROLE_WRITTEN}, {"x", DENSE_IN | ROLE_STREAMED}}, OPTION(OFFSET) | SPAN, ALL_TYPES, infer_read},
    [OP_RELEASE] = {"release", "frees an id", {{"id", ROLE_DENSE | ROLE_SPARSE}}},

    [OP_PUBLISH] = {"publish", "gives a snapshot of a the name",
        {{"a", ANY_IN | ROLE_AS_STORED}}, OPTION(NAME) | OPTION(SHARING) | OPTION(VOLATILE), ALL_TYPES},
    [OP_OPEN] = {"open", "out = the snapshot under the name", {{"out", ANY_OUT}}, OPTION(NAME) | OPTION(VERSION)},
    [OP_REMOVE] = {"remove", "removes the name", .options = OPTION(NAME)},
    [OP_LIST] = {"list", "lists what the user can open"},

    [OP_HELLO] = {"hello", "settles the version, the device and the transport",
        .options = OPTION(VERSION) | OPTION(DEVICE) | OPTION(RING) | OPTION(FUSION)},
    [OP_STATUS] = {"status", "reports the backend, the devices and the ops"},
    [OP_STATISTICS] = {"statistics", "reports the time, memory and failures of ops, users and clients"},
    [OP_CANCEL] = {"cancel", "cancels the request whose sequence number is target", .options = OPTION(TARGET)},
    [OP_STOP] = {"stop", "stops the daemon"},
};
/* clang-format on */
