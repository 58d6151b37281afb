families_lib = static_library('spx_families', 'families.c', 'neighbours.c', dependencies: [protocol, openmp])
spx_families = declare_dependency(link_with: families_lib, dependencies: [protocol, openmp])

# The program is declared in the root, so that it is built beside spxd.
cli_sources = files('arguments.c', 'commands.c', 'findings.c', 'flags.c', 'gpu_diagnosis.c', 'help.c', 'job.c',
  'main.c', 'objects.c', 'operands.c', 'plot.c', 'progress.c', 'raster.c', 'raster_png.c', 'report.c', 'run_daemon.c',
  'run_doctor.c', 'run_factors.c', 'run_generate.c', 'run_info.c', 'run_metrics.c', 'run_names.c', 'run_numeric.c',
  'run_slice.c', 'run_solve.c', 'run_spy.c', 'run_structure.c', 'run_top.c', 'screen.c', 'statistics.c', 'strategy.c')

install_data('completion.bash', rename: 'spx-cli', install_dir: get_option('datadir') / 'bash-completion/completions')
install_symlink('spxd', pointing_to: 'spx-cli', install_dir: get_option('datadir') / 'bash-completion/completions')
