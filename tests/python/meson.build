executable('op-tables', 'op_tables.c', dependencies: protocol)
