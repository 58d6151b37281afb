/* The options of spx-cli, and the values that they take. */
#pragma once

#include "protocol/meta.h"

/* In the order of the help. The first few are never spelt as options: they lead a command's operands. */
enum flag {
    FLAG_NONE,
    FLAG_NAME,
    FLAG_FAMILY,
    FLAG_SIZE,
    FLAG_FUNCTION,
    FLAG_REDUCTION,
    FLAG_KIND,

    FLAG_USE_LOWER,
    FLAG_USE_UPPER,
    FLAG_UNIT,
    FLAG_METHOD,
    FLAG_PRECOND,
    FLAG_SHIFT,
    FLAG_RTOL,
    FLAG_ATOL,
    FLAG_MAXITER,
    FLAG_RESTART,
    FLAG_GUESS,
    FLAG_PARTIAL,
    FLAG_PLOT,
    FLAG_ALPHA,
    FLAG_BETA,
    FLAG_TRANSPOSE,
    FLAG_ADJOINT,
    FLAG_TRANSPOSE_B,
    FLAG_ADJOINT_B,
    FLAG_CONJUGATE,
    FLAG_ADD_TO,
    FLAG_BATCH,
    FLAG_VALUES,
    FLAG_STRUCTURE,
    FLAG_VENDOR,
    FLAG_ROWS,
    FLAG_COLS,
    FLAG_AT,
    FLAG_K,
    FLAG_P,
    FLAG_Q,
    FLAG_AXIS,
    FLAG_CSC,
    FLAG_TO,
    FLAG_THRESHOLD,
    FLAG_ORDER,
    FLAG_VALUE,
    FLAG_SEED,
    FLAG_DOTS,
    FLAG_PICTURE,
    FLAG_OPS,
    FLAG_INTERVAL,
    FLAG_JSON,
    FLAG_OUTPUT,
    FLAG_LOWER,
    FLAG_UPPER,
    FLAG_INDICES,
    FLAG_HISTORY,
    FLAG_FORMAT,
    FLAG_BLOCK,
    FLAG_VOLATILE,
    FLAG_SHARE,
    FLAG_DTYPE,
    FLAG_EDGE_LIST,
    FLAG_TABLE,
    FLAG_ONE_BASED,
    FLAG_SHAPE,
    FLAG_SOCKET,
    FLAG_DEVICE,
    FLAG_DEADLINE,
    FLAG_HELP,
    FLAGS
};

__extension__ typedef unsigned __int128 flag_set;

#define FLAG(name) ((flag_set)1 << FLAG_##name)

static inline bool flag_in(flag_set set, enum flag flag)
{
    return set >> flag & 1;
}

enum syntax {
    SYNTAX_SWITCH,
    SYNTAX_TEXT,
    SYNTAX_OUTPUT, /* a file or @name to write */
    SYNTAX_CHOICE,
    SYNTAX_INTEGER,
    SYNTAX_COUNT, /* an integer from 0 to INT32_MAX */
    SYNTAX_REAL,
    SYNTAX_MAGNITUDE, /* a real number that is not negative */
    SYNTAX_COMPLEX,
    SYNTAX_FACTOR, /* a complex number or @name */
    SYNTAX_SHAPE,
    SYNTAX_EXTENT, /* a shape of two dimensions */
};

struct flag_spec {
    const char *spelling;    /* "--alpha", or "-k"; NULL for a leading word */
    const char *placeholder; /* of its value, in the help */
    const char *help;
    enum syntax syntax;
    const char *const *choices; /* ending with NULL; without them, those of the protocol's `option` */
    int option;                 /* an enum option, whose tag getopt.h takes too */
    char letter;                /* its short form */
    bool takes_name;            /* @name does in place of a choice */
    flag_set excludes;
};

extern const struct flag_spec flag_table[FLAGS];

/* All zeros where the option was left out. */
struct value {
    const char *text; /* as typed */
    int64_t integer;  /* also a choice's position */
    double re, im;
    int ndim;
    int64_t shape[SPX_MAX_NDIM];
};

/* `text` must outlive the value. */
spx_status flag_parse(enum flag flag, const char *text, struct value *out);

/* "--alpha", or "SIZE" for a leading word. */
const char *flag_name(enum flag flag);

/* NULL past the last choice. */
const char *flag_choice(enum flag flag, int position);

/* "csr, csc, coo"; empty for a flag that is no choice. */
struct choices_text {
    char text[128];
};
struct choices_text flag_choices_text(enum flag flag);
