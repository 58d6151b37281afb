subdir('cuda')

kernels_sources = files(
  'allocator.c',
  'contents.c',
  'context.c',
  'device.c',
  'execute.c',
  'folding.c',
  'matrix.c',
  'plan.c',
  'products.c',
  'primitives.c',
  'task.c',
  'transpose.c',
  'cpu/backend.c',
  'cpu/fold.c',
  'cpu/memory.c',
  'cpu/primitives.c',
  'cpu/solving.c',
  'cpu/sort.c',
  'cpu/products.c',
  'cpu/spgemm.c',
  'cpu/spgemm_row.c',
  'cpu/steps.c',
  'cpu/stream.c',
  'cpu/table.c',
  'cpu/topk.c',
  'ops/arrays.c',
  'ops/assemble.c',
  'ops/check.c',
  'ops/elements.c',
  'ops/gather.c',
  'ops/layout.c',
  'ops/marks.c',
  'ops/merge.c',
  'ops/prune.c',
  'ops/ranges.c',
  'ops/select.c',
  'ops/stack.c',
  'ops/spgemm.c',
  'ops/table.c',
  'ops/topk.c',
  'ops/transfer.c',
  'ops/triangles.c',
  'ops/window.c',
  'solve/factor.c',
  'solve/iterate.c',
  'solve/operators.c',
  'solve/pivots.c',
  'solve/routines.c',
  'solve/substitute.c',
)

# Compiled once for each value type.
typed_sources = files(
  'cpu/fold_typed.c',
  'cpu/merge_typed.c',
  'cpu/sddmm_typed.c',
  'cpu/spgemm_typed.c',
  'cpu/spmm_typed.c',
  'cpu/spmv_typed.c',
  'cpu/steps_typed.c',
)

# The same, but for the half-precision types.
solving_sources = files('cpu/krylov_typed.c', 'cpu/triangular_typed.c')

kernels_args = ['-fno-math-errno', '-fno-trapping-math', '-DSPX_HAS_CUDA=@0@'.format(has_cuda.to_int())]
# Jamming two turns of a loop around a vectorised one leaves it scalar. clang-tidy would refuse the -f form.
kernels_args += cc.get_supported_arguments('--param=unroll-jam-max-unroll=1')
if get_option('fuzz')
  kernels_args += '-fno-sanitize-coverage=trace-cmp,stack-depth' # they would slow every loop down
endif
# Steps test the sizes of elements and indices, or which operands they have. That is worth a loop for each case,
# and without it the longer loops of f16 are not vectorised.
unswitching = cc.get_supported_arguments('--param=max-unswitch-insns=250')
kernels_libs = [static_library('kernels', kernels_sources,
  c_args: kernels_args + unswitching, dependencies: [protocol, openmp])]
foreach type : ['f32', 'f64', 'c64', 'c128', 'f16', 'bf16']
  kernels_libs += static_library('kernels-' + type, typed_sources, type.endswith('f16') ? [] : solving_sources,
    c_args: kernels_args + (type == 'f16' ? unswitching : []) + ['-DTYPE=' + type, '-DTYPE_' + type],
    dependencies: [protocol, openmp])
endforeach

# Whole, because the CUDA module calls into it.
kernels = declare_dependency(link_whole: kernels_libs,
  dependencies: [protocol, openmp, cc.find_library('dl', required: false)])
