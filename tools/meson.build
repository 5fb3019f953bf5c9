executable('cudaring-demo', 'demo.c', 'picture.c',
  import('gnome').compile_resources('demo-texts', 'demo.xml', source_dir: '../pipelines'),
  dependencies: gst_deps,
)
