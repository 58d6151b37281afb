/* The table of options, and the parsing of their values. */
#include "client/cli/flags.h"

#include "client/io/io.h"
#include "protocol/codec.h"
#include "protocol/error.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* By the value of the enum that each names. An empty name is no choice. */
static const char *const kinds[] = {"", "dense", "sparse", NULL};
static const char *const preconditioners[] = {"", "jacobi", "ilu0", "ic0", NULL};
static const char *const formats[] = {"csr", "csc", "coo", "bsr", "", "dia", NULL};

/* clang-format off */
const struct flag_spec flag_table[FLAGS] = {
    [FLAG_NAME] = {NULL, "NAME", "a published name", SYNTAX_TEXT},
    [FLAG_FAMILY] = {NULL, "FAMILY", "one of the families below", SYNTAX_TEXT},
    [FLAG_SIZE] = {NULL, "SIZE", "a number, or a shape such as 100x8", SYNTAX_SHAPE},
    [FLAG_FUNCTION] = {NULL, "FUNCTION", "one of", SYNTAX_CHOICE, .option = OPTION_FUNCTION},
    [FLAG_REDUCTION] = {NULL, "REDUCTION", "one of", SYNTAX_CHOICE, .option = OPTION_REDUCTION},
    [FLAG_KIND] = {NULL, "KIND", "one of", SYNTAX_CHOICE, preconditioners},

    [FLAG_USE_LOWER] = {"--lower", NULL, "solve with the lower triangle of A", .excludes = FLAG(USE_UPPER)},
    [FLAG_USE_UPPER] = {"--upper", NULL, "solve with the upper triangle of A"},
    [FLAG_UNIT] = {"--unit", NULL, "take the diagonal as ones"},
    [FLAG_METHOD] = {"--method", "METHOD", "chosen from A by default; else", SYNTAX_CHOICE, .option = OPTION_METHOD},
    [FLAG_PRECOND] = {"--precond", "KIND", "chosen from A by default; else a published @name, or", SYNTAX_CHOICE,
        .option = OPTION_PRECOND, .takes_name = true},
    [FLAG_SHIFT] = {"--shift", "S", "add this to the diagonal before factoring", SYNTAX_REAL},
    [FLAG_RTOL] = {"--rtol", "R", "stop at |B - A x| <= R |B|; 1e-8 by default, or 1e-5 in single precision", SYNTAX_MAGNITUDE},
    [FLAG_ATOL] = {"--atol", "T", "stop at |B - A x| <= T", SYNTAX_MAGNITUDE},
    [FLAG_MAXITER] = {"--maxiter", "N", "give up after so many iterations; ten times the rows by default", SYNTAX_INTEGER},
    [FLAG_RESTART] = {"--restart", "N", "use gmres, and restart it after so many steps; 30 by default", SYNTAX_INTEGER},
    [FLAG_GUESS] = {"--guess", "X0", "start from this, and not from zero", SYNTAX_TEXT},
    [FLAG_PARTIAL] = {"--partial", NULL, "write x even if it has not converged"},
    [FLAG_PLOT] = {"--plot", NULL, "draw the residual's history on standard error"},
    [FLAG_ALPHA] = {"--alpha", "a", "a number such as 2 or 1+2j, or a published scalar; 1 by default", SYNTAX_FACTOR},
    [FLAG_BETA] = {"--beta", "b", "like alpha; 1 by default, but 0 for sddmm", SYNTAX_FACTOR},
    [FLAG_TRANSPOSE] = {"--transpose", NULL, "transpose the first factor", .excludes = FLAG(ADJOINT)},
    [FLAG_ADJOINT] = {"--adjoint", NULL, "transpose and conjugate the first factor"},
    [FLAG_TRANSPOSE_B] = {"--transpose-b", NULL, "transpose the second factor", .excludes = FLAG(ADJOINT_B)},
    [FLAG_ADJOINT_B] = {"--adjoint-b", NULL, "transpose and conjugate the second factor"},
    [FLAG_CONJUGATE] = {"--conjugate", NULL, "conjugate as well"},
    [FLAG_ADD_TO] = {"--add-to", "Y", "add beta times this to the product", SYNTAX_TEXT},
    [FLAG_BATCH] = {"--batch", NULL, "each row of X is a vector, and gives a row of the result"},
    [FLAG_VALUES] = {"--values", "V", "a batch: each row is a set of values for the sparse factor, in CSR order", SYNTAX_TEXT},
    [FLAG_STRUCTURE] = {"--structure", "S", "compute only at this matrix's positions", SYNTAX_TEXT},
    [FLAG_VENDOR] = {"--vendor", NULL, "on a GPU, call cuSPARSE"},
    [FLAG_ROWS] = {"--rows", "R", "a vector, for the rows", SYNTAX_TEXT},
    [FLAG_COLS] = {"--cols", "C", "a vector, for the columns", SYNTAX_TEXT},
    [FLAG_AT] = {"--at", "RANGES", "an index or a range for each axis, as in Python: 10:20,::2", SYNTAX_TEXT},
    [FLAG_K] = {"-k", "K", "the k of the formula", SYNTAX_INTEGER, .letter = 'k'},
    [FLAG_P] = {"-p", "P", "the exponent, clip's lower bound, or what to compare with", SYNTAX_REAL, .letter = 'p'},
    [FLAG_Q] = {"-q", "Q", "clip's upper bound", SYNTAX_REAL, .letter = 'q'},
    [FLAG_AXIS] = {"--axis", "AXIS", "one of", SYNTAX_CHOICE, .option = OPTION_AXIS},
    [FLAG_CSC] = {"--csc", NULL, "take the entries in CSC order, and not in CSR order"},
    [FLAG_TO] = {"--to", "KIND", "make it", SYNTAX_CHOICE, kinds},
    [FLAG_THRESHOLD] = {"--threshold", "T", "drop what is at most this in magnitude", SYNTAX_MAGNITUDE},
    [FLAG_ORDER] = {"--order", "ORDER", "lay a dense matrix out by", SYNTAX_CHOICE, .option = OPTION_ORDER,
        .excludes = FLAG(THRESHOLD) | FLAG(FORMAT)},
    [FLAG_VALUE] = {"--value", "V", "a number such as 2 or 1+2j; 0 by default", SYNTAX_COMPLEX},
    [FLAG_SEED] = {"--seed", "N", "of the random numbers; 1 by default", SYNTAX_INTEGER},
    [FLAG_DOTS] = {"--size", "N", "the most dots or pixels along a side; by default the window, or 1024 pixels", SYNTAX_INTEGER},
    [FLAG_PICTURE] = {"--output", "PNG", "write a picture to this file", SYNTAX_TEXT, .letter = 'o'},
    [FLAG_OPS] = {"--ops", NULL, "also list the ops, their types and their counts"},
    [FLAG_INTERVAL] = {"--interval", "SECONDS", "between samples; 1 by default", SYNTAX_MAGNITUDE},
    [FLAG_JSON] = {"--json", NULL, "report as JSON"},

    [FLAG_OUTPUT] = {"--output", "OUT", "a file, or @name to publish; standard output by default", SYNTAX_OUTPUT, .letter = 'o'},
    [FLAG_LOWER] = {"--lower", "L", "the file or @name for L", SYNTAX_OUTPUT},
    [FLAG_UPPER] = {"--upper", "U", "the file or @name for U", SYNTAX_OUTPUT},
    [FLAG_INDICES] = {"--indices", "OUT", "the file or @name for a dense result's columns", SYNTAX_OUTPUT},
    [FLAG_HISTORY] = {"--history", "OUT", "the file or @name for the residual at each iteration", SYNTAX_OUTPUT},
    [FLAG_FORMAT] = {"--format", "FORMAT", "how .npz holds a sparse result", SYNTAX_CHOICE, formats},
    [FLAG_BLOCK] = {"--block", "RxC", "the block size of --format bsr", SYNTAX_EXTENT},
    [FLAG_VOLATILE] = {"--volatile", NULL, "publish without a copy on disk: gone at a restart"},
    [FLAG_SHARE] = {"--share", "WHO", "publish for", SYNTAX_CHOICE, .option = OPTION_SHARING},

    [FLAG_DTYPE] = {"--dtype", "TYPE", "round to, and compute in", SYNTAX_CHOICE, .option = OPTION_DTYPE},
    [FLAG_EDGE_LIST] = {"--edge-list", NULL, "read columns of text as an edge list", .excludes = FLAG(TABLE)},
    [FLAG_TABLE] = {"--table", NULL, "read columns of text as a dense table"},
    [FLAG_ONE_BASED] = {"--one-based", NULL, "edge lists and files of indices count from 1"},
    [FLAG_SHAPE] = {"--shape", "RxC", "of edge lists; the smallest square by default", SYNTAX_EXTENT},

    [FLAG_SOCKET] = {"--socket", "PATH", "the daemon to use, in place of $SPX_SOCKET", SYNTAX_TEXT},
    [FLAG_DEVICE] = {"--device", "N", "the device to use; the least loaded by default", SYNTAX_COUNT},
    [FLAG_DEADLINE] = {"--deadline", "SECONDS", "fail if a request to the daemon takes longer", SYNTAX_MAGNITUDE},
    [FLAG_HELP] = {"--help", NULL, "show this help", .letter = 'h'},
};
/* clang-format on */

const char *flag_name(enum flag flag)
{
    return flag_table[flag].spelling ? flag_table[flag].spelling : flag_table[flag].placeholder;
}

/* Index types are for results alone, so nobody names them. */
const char *flag_choice(enum flag flag, int position)
{
    const struct flag_spec *spec = &flag_table[flag];

    if (spec->syntax != SYNTAX_CHOICE || (flag == FLAG_DTYPE && position == SPX_VALUE_DTYPES))
        return NULL;
    return (spec->choices ? spec->choices : option_record.fields[spec->option].choices)[position];
}

struct choices_text flag_choices_text(enum flag flag)
{
    struct choices_text out = {{0}};
    const char *choice;

    for (int i = 0; (choice = flag_choice(flag, i)); i++) {
        const size_t length = strlen(out.text);

        if (*choice)
            snprintf(out.text + length, sizeof out.text - length, "%s%s", length ? ", " : "", choice);
    }
    return out;
}

static bool parse_choice(enum flag flag, const char *text, int64_t *out)
{
    const char *choice;

    for (*out = 0; (choice = flag_choice(flag, (int)*out)); ++*out)
        if (strcmp(choice, text) == 0)
            return true;
    return false;
}

/* These two move *text past the number. */
static bool take_integer(const char **text, int64_t *out)
{
    const char *start = *text;

    errno = 0;
    *out = strtoll(start, (char **)text, 10);
    return *text != start && errno == 0;
}

static bool take_real(const char **text, double *out)
{
    const char *start = *text;

    errno = 0;
    *out = strtod(start, (char **)text);
    return *text != start && !(errno == ERANGE && isinf(*out));
}

/* 2, 3j or 2-3j; i does as well as j. */
static bool parse_complex(const char *text, struct value *out)
{
    if (!take_real(&text, &out->re))
        return false;
    if (!*text)
        return true;
    if (*text != '+' && *text != '-') {
        out->im = out->re;
        out->re = 0;
    } else if (!take_real(&text, &out->im)) {
        return false;
    }
    return (*text == 'j' || *text == 'i') && !text[1];
}

static bool parse_shape(const char *text, struct value *out)
{
    do {
        if (out->ndim == SPX_MAX_NDIM || !take_integer(&text, &out->shape[out->ndim]) ||
            out->shape[out->ndim++] < 0)
            return false;
    } while (*text++ == 'x');
    return !text[-1];
}

static spx_status expect(bool valid, enum flag flag, const char *wanted, const char *text)
{
    return valid ? SPX_OK
                 : spx_fail(SPX_ERR_INVALID, "%s must be %s, not '%s'", flag_name(flag), wanted, text);
}

spx_status flag_parse(enum flag flag, const char *text, struct value *out)
{
    const char *rest = text;

    *out = (struct value){.text = text};
    if (flag_table[flag].syntax != SYNTAX_SWITCH && !*text)
        return spx_fail(SPX_ERR_INVALID, "%s must not be empty", flag_name(flag));
    switch (flag_table[flag].syntax) {
    case SYNTAX_OUTPUT:
        return *text == '@' ? SPX_OK : spx_data_check_output(text, SPX_NONE, SPX_F64);
    case SYNTAX_CHOICE:
        if ((flag_table[flag].takes_name && *text == '@') || parse_choice(flag, text, &out->integer))
            return SPX_OK;
        return spx_fail(SPX_ERR_INVALID, "%s must be one of %s; not '%s'", flag_name(flag),
                        flag_choices_text(flag).text, text);
    case SYNTAX_INTEGER:
        return expect(take_integer(&rest, &out->integer) && !*rest, flag, "a whole number", text);
    case SYNTAX_COUNT:
        return expect(take_integer(&rest, &out->integer) && !*rest && (uint64_t)out->integer <= INT32_MAX,
                      flag, "a whole number from 0 to 2147483647", text);
    case SYNTAX_REAL:
        return expect(take_real(&rest, &out->re) && !*rest, flag, "a real number", text);
    case SYNTAX_MAGNITUDE:
        return expect(take_real(&rest, &out->re) && !*rest && out->re >= 0, flag, "a number, 0 or more",
                      text);
    case SYNTAX_COMPLEX:
        return expect(parse_complex(text, out), flag, "a number such as 2 or 1+2j", text);
    case SYNTAX_FACTOR:
        return expect(*text == '@' || parse_complex(text, out), flag, "a number such as 2 or 1+2j, or @name",
                      text);
    case SYNTAX_SHAPE:
        return expect(parse_shape(text, out), flag, "a whole number, or a shape such as 100x8", text);
    case SYNTAX_EXTENT:
        return expect(parse_shape(text, out) && out->ndim == 2, flag, "rows and columns, such as 100x8",
                      text);
    default:
        return SPX_OK;
    }
}
