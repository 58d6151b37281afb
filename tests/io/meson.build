test('io', executable('test-io',
    'main.c', 'scratch.c', 'test_containers.c', 'test_corpus.c', 'test_mtx.c', 'test_numbers.c', 'test_numpy.c',
    'test_output.c', 'test_tables.c',
    dependencies: [spx_io, check]),
  timeout: 300)

io_copy = executable('io-copy', 'copy.c', dependencies: spx_io)
