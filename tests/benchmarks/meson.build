executable('bench-channels', 'channels.c', 'sides.c',
  dependencies: [cudaring_dep, dependency('gstreamer-allocators-1.0', include_type: 'system')],
)
