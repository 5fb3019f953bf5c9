executable('bench-channels', 'channels.c', 'bareloop.c', 'common.c', 'sides.c',
  dependencies: [inner_dep, bare_dep, dependency('gstreamer-allocators-1.0', include_type: 'system')],
)
executable('bench-filter', 'filter.c', 'common.c', 'stopwatch.c', 'table.c', dependencies: inner_dep)
executable('bench-batches', 'batches.c', 'common.c', 'stopwatch.c', 'table.c',
  dependencies: [inner_dep, bare_dep],
)
executable('bench-transfers', 'transfers.c', 'common.c', 'stopwatch.c', dependencies: inner_dep)
fs.copyfile('peers.py')
fs.copyfile('python.py', 'bench-python')
