nvcc = find_program('nvcc', '/usr/local/cuda/bin/nvcc', required: get_option('cuda'))
has_cuda = nvcc.found()
if not has_cuda
  subdir_done()
endif

cuda_sources = [
  'backend.cu',
  'board.cu',
  'copy.cu',
  'cub.cu',
  'dense.cu',
  'eliminate.cu',
  'eliminate_entries.cu',
  'eliminate_tape.cu',
  'fold.cu',
  'krylov_parts.cu',
  'krylov_phases.cu',
  'krylov_whole.cu',
  'levels.cu',
  'merge.cu',
  'primitives.cu',
  'scatter.cu',
  'schedule.cu',
  'sddmm.cu',
  'spgemm.cu',
  'spgemm_bins.cu',
  'spgemm_bitmap.cu',
  'spgemm_huge.cu',
  'spgemm_known.cu',
  'spgemm_light.cu',
  'spgemm_map.cu',
  'spgemm_panels.cu',
  'spgemm_sorted.cu',
  'spgemm_strokes.cu',
  'spgemm_tally.cu',
  'spgemm_tiny.cu',
  'spmm.cu',
  'spmv.cu',
  'spmv_slices.cu',
  'spmv_slices_plan.cu',
  'spmv_stencil.cu',
  'spmv_sweeps.cu',
  'spmv_sweeps_plan.cu',
  'spmv_values.cu',
  'spmv_vendor.cu',
  'steps.cu',
  'stream.cu',
  'stretches.cu',
  'substitute.cu',
  'substitute_spread.cu',
  'substitute_wide.cu',
  'table.cu',
  'tiles.cu',
  'tiles_bundles.cu',
  'topk.cu',
  'transpose.cu',
  'transpose_sort.cu',
]

archs = get_option('gpu_archs')
if archs == ['release']
  archs = ['75', '80', '86', '89', '90', '100', '120']
elif archs == ['local']
  query = run_command('sh', '-c', 'nvidia-smi --query-gpu=compute_cap --format=csv,noheader', check: false)
  archs = [query.returncode() == 0 ? query.stdout().split()[0].replace('.', '') : '90']
endif

# Without contraction, only the products that value.cuh fuses are fused, in every kernel alike.
nvcc_args = ['-std=c++17', '-O3', '-lineinfo', '-fmad=false', '-D_GNU_SOURCE', '-Werror=all-warnings',
  '-Xcompiler=-fPIC,-fvisibility=hidden,-Wall', '-I' + meson.project_source_root(),
  '-gencode=arch=compute_@0@,code=compute_@0@'.format(archs[-1])]
foreach arch : archs
  nvcc_args += '-gencode=arch=compute_@0@,code=sm_@0@'.format(arch)
endforeach

# nvcc is driven by hand, since Meson's own CUDA support lags the toolkit's releases.
nvcc_compile = generator(find_program('ccache', 'env'), output: '@BASENAME@.o', depfile: '@BASENAME@.d',
  arguments: [nvcc.full_path()] + nvcc_args + ['-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'])

cuda_root = import('fs').parent(import('fs').parent(run_command('realpath', nvcc.full_path(), check: true).stdout().strip()))
cuda_lib_dirs = [cuda_root / 'lib64', cuda_root / 'lib']
cuda_libs = [
  cc.find_library('cudart_static', dirs: cuda_lib_dirs),
  cc.find_library('cusparse', dirs: cuda_lib_dirs),
  cc.find_library('dl', required: false),
  cc.find_library('rt', required: false),
  threads,
]

cuda_module = shared_module('spx-cuda', nvcc_compile.process(cuda_sources),
  dependencies: cuda_libs,
  link_language: 'cpp',
  install: true,
  install_dir: module_dir,
  install_tag: program_tag,
  install_rpath: (is_wheel ? '$ORIGIN/../../nvidia/cu13/lib:' : '') + cuda_lib_dirs[0])
