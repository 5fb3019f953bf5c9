# The copies make this folder of the build a whole package.
package_files = ['__init__.py', '_native.pyi', 'errors.py', 'py.typed']
foreach file : package_files
  fs.copyfile(file)
endforeach
python.install_sources(package_files, subdir: 'cudaring')

python.extension_module('_native',
  '../native/convert.c',
  '../native/deviceset.c',
  '../native/export.c',
  '../native/frame.c',
  '../native/import.c',
  '../native/module.c',
  '../native/reader.c',
  '../native/rows.c',
  '../native/writer.c',
  dependencies: [cudaring_dep, python_dep],
  limited_api: '3.10',
  subdir: 'cudaring',
  install: true,
  install_rpath: get_option('prefix') / get_option('libdir'),
)
