/* The command table. */
#include "client/cli/commands.h"

#include "client/cli/handlers.h"
#include "protocol/error.h"

#include <string.h>

#define OUT FLAG(OUTPUT)
#define FACTORS (FLAG(ALPHA) | FLAG(BETA))
#define TRANS_A (FLAG(TRANSPOSE) | FLAG(ADJOINT))
#define TRANSPOSES (TRANS_A | FLAG(TRANSPOSE_B) | FLAG(ADJOINT_B))

/* clang-format off */
const struct command command_table[] = {
    {"spmv", OP_SPMV, run_spmv,
        {{"A", FORM_SPARSE}, {"X", FORM_DENSE}, {"V", FORM_DENSE, FLAG_VALUES}, {"Y", FORM_DENSE, FLAG_ADD_TO}},
        OUT | FACTORS | TRANS_A | FLAG(BATCH) | FLAG(VENDOR), .check = check_product},
    {"spmm", OP_SPMM, run_spmm, {{"A"}, {"B"}, {"V", FORM_DENSE, FLAG_VALUES}, {"Y", FORM_DENSE, FLAG_ADD_TO}},
        OUT | FACTORS | TRANSPOSES, .check = check_product},
    {"spgemm", OP_SPGEMM, run_spgemm, {{"A", FORM_SPARSE}, {"B", FORM_SPARSE}, {"S", FORM_PATTERN, FLAG_STRUCTURE}},
        OUT | FLAG(ALPHA) | TRANSPOSES},
    {"sddmm", OP_SDDMM, run_sddmm, {{"S", FORM_SPARSE}, {"U", FORM_DENSE}, {"V", FORM_DENSE}},
        OUT | FACTORS | TRANSPOSES},

    {"spsv", OP_SPSV, run_spsv, {{"A", FORM_SPARSE}, {"B", FORM_DENSE}},
        OUT | FLAG(USE_LOWER) | FLAG(USE_UPPER) | FLAG(UNIT) | TRANS_A, .check = check_spsv},
    {"ilu0", OP_ILU0, run_ilu0, {{"A", FORM_SPARSE}}, OUT | FLAG(SHIFT) | FLAG(LOWER) | FLAG(UPPER),
        .replaces_output = FLAG(LOWER) | FLAG(UPPER)},
    {"ic0", OP_IC0, run_ic0, {{"A", FORM_SPARSE}}, OUT | FLAG(SHIFT)},
    {"precondition", OP_PRECONDITION, run_precondition, {{"A", FORM_SPARSE}}, OUT | FLAG(SHIFT), .words = {FLAG_KIND}},
    {"solve", OP_SOLVE, run_solve,
        {{"A", FORM_SPARSE}, {"B", FORM_DENSE}, {"X0", FORM_DENSE, FLAG_GUESS}, {"V", FORM_DENSE, FLAG_VALUES}},
        OUT | FLAG(METHOD) | FLAG(PRECOND) | FLAG(SHIFT) | FLAG(RTOL) | FLAG(ATOL) | FLAG(MAXITER) | FLAG(RESTART) |
        FLAG(PARTIAL) | FLAG(PLOT) | FLAG(HISTORY) | FLAG(JSON), .replaces_output = FLAG(JSON), .check = check_solve},

    {"add", OP_ADD, run_arithmetic, {{"A"}, {"B"}}, OUT},
    {"sub", OP_SUB, run_arithmetic, {{"A"}, {"B"}}, OUT},
    {"mul", OP_MUL, run_arithmetic, {{"A"}, {"B"}}, OUT},
    {"div", OP_DIV, run_arithmetic, {{"A"}, {"B"}}, OUT},
    {"map", OP_MAP, run_map, {{"A"}}, OUT | FLAG(P) | FLAG(Q), .words = {FLAG_FUNCTION}, .check = check_map},
    {"scale", OP_SCALE, run_scale, {{"A"}, {"R", FORM_VECTOR, FLAG_ROWS}, {"C", FORM_VECTOR, FLAG_COLS}},
        OUT | FLAG(ALPHA)},
    {"reduce", OP_REDUCE, run_reduce, {{"A"}}, OUT | FLAG(AXIS), .words = {FLAG_REDUCTION}},

    {"convert", OP_COPY, run_convert, {{"A"}}, OUT | FLAG(TO) | FLAG(THRESHOLD) | FLAG(ORDER),
        .summary = "out = A in another file format, kind, layout or type", .check = check_convert},
    {"transpose", OP_TRANSPOSE, run_transpose, {{"A", FORM_MATRIX}}, OUT | FLAG(CONJUGATE)},
    {"tril", OP_TRIL, run_triangle, {{"A", FORM_SPARSE}}, OUT | FLAG(K)},
    {"triu", OP_TRIU, run_triangle, {{"A", FORM_SPARSE}}, OUT | FLAG(K)},
    {"diagonal", OP_DIAGONAL, run_diagonal, {{"A", FORM_SPARSE}}, OUT | FLAG(K)},
    {"diagonal-positions", OP_DIAGONAL_POSITIONS, run_diagonal_positions, {{"A", FORM_SPARSE}}, OUT | FLAG(CSC)},
    {"split-lu", OP_SPLIT_LU, run_split_lu, {{"A", FORM_SPARSE}}, .required = FLAG(LOWER) | FLAG(UPPER)},
    {"prune", OP_PRUNE, run_prune, {{"A", FORM_SPARSE}}, OUT | FLAG(THRESHOLD)},
    {"topk", OP_TOPK, run_topk, {{"A"}}, OUT | FLAG(INDICES), .required = FLAG(K)},
    {"select", OP_SELECT, run_select,
        {{"A", FORM_SPARSE}, {"R", FORM_INDICES, FLAG_ROWS}, {"C", FORM_INDICES, FLAG_COLS}}, OUT},
    {"pick", OP_PICK, run_pick, {{"A", FORM_SPARSE}, {"ROWS", FORM_INDICES}, {"COLS", FORM_INDICES}}, OUT},
    {"slice", OP_SLICE, run_slice, {{"A"}}, OUT, .required = FLAG(AT)},
    {"stack", OP_STACK, run_stack, {{"A", FORM_SPARSE}, {"B", FORM_SPARSE}}, OUT | FLAG(AXIS), .repeats = true},
    {"values", OP_VALUES, run_values, {{"A", FORM_SPARSE}}, OUT | FLAG(CSC),
        .summary = "out = the stored values of A, in CSR or CSC order"},
    {"set-values", OP_SET_VALUES, run_set_values, {{"A", FORM_PATTERN}, {"VALUES", FORM_VECTOR}}, OUT,
        .summary = "out = the pattern of A with new values, given in CSR order"},

    {"fill", OP_FILL, run_fill, .flags = OUT | FLAG(VALUE) | FLAG(DTYPE), .words = {FLAG_SIZE},
        .summary = "every element of out = value"},
    {"reshape", OP_RESHAPE, run_reshape, {{"X", FORM_ARRAY}}, OUT, .words = {FLAG_SIZE},
        .summary = "out = the elements of X, row by row, under another shape"},
    {"axpby", OP_AXPBY, run_axpby, {{"X", FORM_ARRAY}, {"Y", FORM_ARRAY}}, OUT | FACTORS},
    {"dot", OP_DOT, run_dot, {{"X", FORM_ARRAY}, {"Y", FORM_ARRAY}}, OUT},
    {"norm", OP_REDUCE, run_norm, {{"X", FORM_ELEMENTS}}, OUT, .summary = "out = the 2-norm of all elements of X"},
    {"gather", OP_GATHER, run_gather, {{"X", FORM_ARRAY}, {"INDICES", FORM_INDICES}}, OUT},
    {"scatter", OP_SCATTER, run_scatter, {{"Y", FORM_ARRAY}, {"X", FORM_ARRAY}, {"INDICES", FORM_INDICES}}, OUT},
    {"paste", OP_PASTE, run_paste, {{"Y", FORM_ARRAY}, {"X", FORM_ARRAY}}, OUT, .required = FLAG(AT),
        .summary = "out = Y, with X broadcast over a range along each axis"},

    {"put", OP_PUBLISH, run_put, {{"FILE"}}, FLAG(VOLATILE) | FLAG(SHARE), .words = {FLAG_NAME},
        .summary = "publishes a snapshot of FILE, which any command then takes as @NAME"},
    {"get", OP_COPY, run_get, {{"NAME", FORM_PUBLISHED}}, OUT | FLAG(DTYPE), .summary = "out = what NAME holds"},
    {"ls", OP_LIST, run_ls, .flags = FLAG(JSON)},
    {"rm", OP_REMOVE, run_rm, .words = {FLAG_NAME}},

    {"info", OP_COPY, run_info, {{"A"}}, FLAG(JSON), .summary = "reports the shape, type and structure of A"},
    {"spy", OP_COPY, run_spy, {{"A", FORM_SPARSE}}, FLAG(PICTURE) | FLAG(DOTS),
        .summary = "draws where A has entries, on the terminal or as a PNG", .check = check_spy},
    {"gen", OP_COUNT, run_gen, .flags = OUT | FLAG(SEED) | FLAG(DTYPE), .words = {FLAG_FAMILY, FLAG_SIZE},
        .summary = "out = a generated matrix or array with random values", .check = check_gen},
    {"status", OP_STATUS, run_status, .flags = FLAG(JSON) | FLAG(OPS), .no_start = true},
    {"top", OP_STATISTICS, run_top, .flags = FLAG(INTERVAL), .no_start = true,
        .summary = "shows the clients, ops, memory and latency, live"},
    {"metrics", OP_STATISTICS, run_metrics, .flags = FLAG(JSON), .no_start = true,
        .summary = "reports the daemon's counters, in Prometheus's text format"},
    {"doctor", OP_COUNT, run_doctor, .flags = FLAG(JSON), .summary = "explains why the daemon or a GPU is not usable"},
    {"stop", OP_STOP, run_stop, .no_start = true},
    {NULL},
};
/* clang-format on */

spx_status command_find(const char *name, const struct command **out)
{
    for (const struct command *command = command_table; command->name; command++)
        if (strcmp(command->name, name) == 0) {
            *out = command;
            return SPX_OK;
        }
    return spx_fail(SPX_ERR_INVALID, "there is no command '%s'%s", name,
                    *name == '-' ? "; options go after the command" : "");
}

flag_set command_flags(const struct command *command)
{
    flag_set flags = command->flags | command->required | GENERAL_FLAGS;

    if (flags & (FLAG(OUTPUT) | FLAG(LOWER)))
        flags |= WRITING_FLAGS;
    if (command->inputs[0].name && command->inputs[0].form != FORM_PUBLISHED)
        flags |= READING_FLAGS;
    for (int i = 0; i < COMMAND_INPUTS; i++)
        flags |= (flag_set)1 << command->inputs[i].flag;
    return flags & ~FLAG(NONE);
}

int command_word_count(const struct command *command)
{
    int count = 0;

    while (count < COMMAND_WORDS && command->words[count])
        count++;
    return count;
}

int command_operand_count(const struct command *command)
{
    int count = 0;

    while (count < COMMAND_INPUTS && command->inputs[count].name && !command->inputs[count].flag)
        count++;
    return count;
}
