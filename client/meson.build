subdir('io')
