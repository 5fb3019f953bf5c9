executable('cudaring-demo', 'demo.c', 'picture.c',
  import('gnome').compile_resources('demo-texts', 'demo.xml', source_dir: '../pipelines'),
  dependencies: gst_deps,
)

executable('gst-cudaring', 'command/list.c', 'command/main.c', 'command/snapshot.c',
  dependencies: cudaring_dep,
  install: true,
  install_rpath: '$ORIGIN/..' / get_option('libdir'),
)
