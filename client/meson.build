subdir('io')
subdir('cli')
