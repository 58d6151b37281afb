/* A command line, parsed and checked. */
#pragma once

#include "client/cli/commands.h"

#define MAX_SOURCES 1024

struct arguments {
    const struct command *command;
    struct value values[FLAGS];
    const char *sources[MAX_SOURCES]; /* each input's file or @name, in the row's order; NULL if left out */
    int operand_count;                /* of the positional ones */
};

/* argv[0] is the command's name. Every failure is bad usage. With --help, nothing else is required. */
spx_status arguments_parse(int argc, char **argv, struct arguments *out);

static inline bool arguments_have(const struct arguments *arguments, enum flag flag)
{
    return arguments->values[flag].text != NULL;
}

/* Where a result goes, or NULL if this command line gives `flag` none. */
const char *arguments_destination(const struct arguments *arguments, enum flag flag);
