plugin = shared_module('gstcudaring',
  'elements.c',
  'gpu.c',
  'gstcudaringsink.c',
  'gstcudaringsrc.c',
  'gstcudaringtestsrc.c',
  'gstcudaringverify.c',
  'plugin.c',
  'stamper.c',
  'watch.c',
  c_args: [
    '-DPACKAGE="@0@"'.format(meson.project_name()),
    '-DVERSION="@0@"'.format(meson.project_version()),
    '-DSOURCE_ROOT="@0@"'.format(meson.project_source_root()),
    '-ftree-vectorize', # the host device's kernels
  ],
  include_directories: root_include,
  dependencies: cudaring_dep,
  gnu_symbol_visibility: 'hidden',
  install: true,
  install_dir: get_option('libdir') / 'gstreamer-1.0',
  install_rpath: '$ORIGIN/..',
)
plugin_folder = meson.current_build_dir()
