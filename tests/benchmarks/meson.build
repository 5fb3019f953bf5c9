executable('bench-channels', 'channels.c', 'bareloop.c', 'common.c', 'sides.c',
  dependencies: [cudaring_dep, bare_dep, dependency('gstreamer-allocators-1.0', include_type: 'system')],
)
executable('bench-filter', 'filter.c', 'common.c', 'stopwatch.c', dependencies: cudaring_dep)
executable('bench-transfers', 'transfers.c', 'common.c', 'stopwatch.c', dependencies: cudaring_dep)
fs.copyfile('peers.py')
