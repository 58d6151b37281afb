python_modules = {
  '_core': {
    'sources': files('native/indices.c', 'native/matvec.c', 'native/module.c', 'native/recycle.c', 'native/resident.c',
      'native/session.c', 'native/submit.c', 'native/transfers.c', 'native/values.c'),
    'dependencies': [],
  },
  '_io': {'sources': files('native/files.c', 'native/values.c'), 'dependencies': [spx_io]},
}
subdir('spx')

if is_wheel
  install_data('_spx_programs.py', install_dir: python.get_install_dir(pure: false), install_tag: 'python-runtime')
endif
