/* What the rows of the command table call. A handler finds its operands in job->in and leaves its results in
 * job->out; a check sees only the command line. */
#pragma once

#include "client/cli/job.h"

#define DENSE_FAMILY "dense"

typedef spx_status run_fn(struct job *job);
typedef spx_status check_fn(const struct arguments *arguments);

/* run_numeric.c */
run_fn run_spmv, run_spmm, run_spgemm, run_sddmm;
run_fn run_arithmetic, run_map, run_scale, run_reduce, run_axpby, run_dot, run_norm;
check_fn check_product, check_map;

/* run_factors.c */
run_fn run_spsv, run_ilu0, run_ic0, run_precondition;
check_fn check_spsv;

/* run_solve.c */
run_fn run_solve;
check_fn check_solve;

/* run_structure.c */
run_fn run_convert, run_transpose, run_triangle, run_diagonal, run_diagonal_positions, run_split_lu;
run_fn run_prune, run_topk, run_select, run_pick, run_stack, run_values, run_set_values;
run_fn run_reshape, run_gather, run_scatter;
check_fn check_convert;

/* run_slice.c */
run_fn run_slice, run_paste;

/* run_generate.c */
run_fn run_fill, run_gen;
check_fn check_gen;

/* run_names.c */
run_fn run_put, run_get, run_ls, run_rm;

/* run_daemon.c */
run_fn run_status, run_stop;

/* run_spy.c */
run_fn run_spy;
check_fn check_spy;

/* Each in the file of its name. */
run_fn run_info, run_top, run_metrics, run_doctor;
