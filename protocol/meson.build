msgpack = dependency('msgpack-c', 'msgpack')

protocol_lib = static_library('protocol',
  'error.c', 'meta.c',
  include_directories: root,
  dependencies: [msgpack, threads],
  gnu_symbol_visibility: 'hidden')
protocol = declare_dependency(link_with: protocol_lib, include_directories: root,
  dependencies: [msgpack, threads, libm])

install_headers('spx_types.h')
