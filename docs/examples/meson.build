example_spmv = executable('example-spmv', 'spmv.c',
  include_directories: include_directories('../../client', '../../protocol'),
  link_with: libspx)
