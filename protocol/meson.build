msgpack = dependency('msgpack-c', 'msgpack')

protocol_lib = static_library('protocol',
  'address.c', 'channel.c', 'codec.c', 'error.c', 'frame.c', 'infer_elements.c', 'infer_products.c', 'infer_solves.c',
  'infer_slices.c', 'infer_structure.c', 'infer_transfers.c', 'meta.c', 'ops.c', 'polling.c', 'record.c', 'request.c',
  include_directories: root,
  dependencies: [msgpack, threads])
protocol = declare_dependency(link_with: protocol_lib, include_directories: root,
  dependencies: [msgpack, threads, libm])

install_headers('spx_types.h')
