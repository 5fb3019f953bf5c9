executable('cudaring-demo', 'demo.c',
  dependencies: [gst_deps, dependency('gio-2.0', include_type: 'system')],
)
