project('where', 'c')
executable('where', 'where.c', dependencies: [dependency('mpi', language: 'c'), dependency('dl')])
