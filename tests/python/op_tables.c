/* Prints the generated end of docs/ops.md from the op table. */
#include "protocol/codec.h"
#include "protocol/ops.h"

#include <stdio.h>

static const char *kind_of(unsigned roles)
{
    if (roles & ROLE_INDEX)
        return "indices";
    if (roles & ROLE_REGION)
        return "shared";
    return !(roles & ROLE_SPARSE) ? "dense" : roles & ROLE_DENSE ? "either" : "sparse";
}

static void print_operands(const struct op_spec *op)
{
    for (int slot = 0; slot < MAX_OPERANDS && op->operands[slot].name; slot++) {
        const struct operand_spec *operand = &op->operands[slot];
        const char *stress = operand->roles & ROLE_WRITTEN ? "**" : "";

        printf("%s%s%s%s%s (%s)", slot ? ", " : "", stress, operand->name, stress,
               operand->roles & ROLE_OPTIONAL ? "?" : "", kind_of(operand->roles));
    }
}

static void print_options(const struct op_spec *op)
{
    const char *separator = "";

    for (int option = 0; option < OPTIONS; option++)
        if (op->options >> option & 1) {
            printf("%s`%s`", separator, option_record.fields[option].name);
            separator = ", ";
        }
}

static void print_ops(void)
{
    puts("## Ops\n\n| Op | Meaning | Operands | Options |\n|---|---|---|---|");
    for (const struct op_spec *op = op_table; op < op_table + OP_COUNT; op++) {
        printf("| `%s` | %s | ", op->name, op->formula);
        print_operands(op);
        printf(" | ");
        print_options(op);
        puts(" |");
    }
}

static bool is_first_with_its_types(const struct op_spec *op)
{
    for (const struct op_spec *earlier = op_table; earlier < op; earlier++)
        if (earlier->dtypes == op->dtypes)
            return false;
    return true;
}

static void print_ops_with_types(unsigned dtypes)
{
    const char *separator = "| ";

    for (const struct op_spec *op = op_table; op < op_table + OP_COUNT; op++)
        if (op->dtypes == dtypes) {
            printf("%s`%s`", separator, op->name);
            separator = ", ";
        }
    for (int dtype = 0; dtype < SPX_DTYPES; dtype++)
        printf(" | %s", dtypes >> dtype & 1 ? "yes" : "-");
    puts(" |");
}

static void print_types(void)
{
    printf("\n## Types served\n\n| Ops |");
    for (int dtype = 0; dtype < SPX_DTYPES; dtype++)
        printf(" %s |", spx_dtype_name((spx_dtype)dtype));
    printf("\n|");
    for (int column = 0; column <= SPX_DTYPES; column++)
        printf("---|");
    puts("");
    for (const struct op_spec *op = op_table; op < op_table + OP_COUNT; op++)
        if (op->dtypes && is_first_with_its_types(op))
            print_ops_with_types(op->dtypes);
}

int main(void)
{
    print_ops();
    print_types();
    return 0;
}
