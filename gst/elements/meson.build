# The elements are in the library, whose insides they use, so the plugin only registers them.
plugin = shared_module('gstcudaring',
  'plugin.c',
  c_args: [
    '-DPACKAGE="@0@"'.format(meson.project_name()),
    '-DVERSION="@0@"'.format(meson.project_version()),
  ],
  dependencies: cudaring_dep,
  gnu_symbol_visibility: 'hidden',
  install: true,
  install_dir: get_option('libdir') / 'gstreamer-1.0',
  install_rpath: '$ORIGIN/..',
)
plugin_folder = meson.current_build_dir()
