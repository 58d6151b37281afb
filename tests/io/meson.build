io_copy = executable('io-copy', 'copy.c', dependencies: spx_io)
