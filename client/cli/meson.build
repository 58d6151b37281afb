families_lib = static_library('spx_families', 'families.c', 'neighbours.c', dependencies: [protocol, openmp])
spx_families = declare_dependency(link_with: families_lib, dependencies: [protocol, openmp])
