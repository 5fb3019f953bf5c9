python = import('python').find_installation(required: get_option('python'))
if not python.found()
  subdir_done()
endif
python_dep = python.dependency(
  version: '>= 3.10',
  include_type: 'system',
  required: get_option('python'),
)
if python_dep.found()
  subdir('cudaring')
endif
