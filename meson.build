project('gst-cudaring', 'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>= 1.12',
  default_options: ['c_std=c23', 'warning_level=2', 'buildtype=debugoptimized'],
)

cc = meson.get_compiler('c')
if cc.get_id() == 'gcc' and cc.version().version_compare('< 16')
  error('This needs GCC 16 or later, and found @0@. Name another compiler with $CC.'.format(cc.version()))
endif
gst_version = '>= 1.24'

add_project_arguments(
  '-D_GNU_SOURCE',
  '-DGST_USE_UNSTABLE_API',
  '-DGLIB_VERSION_MIN_REQUIRED=GLIB_VERSION_2_68',
  '-DG_DISABLE_CAST_CHECKS',
  '-fno-strict-aliasing',
  '-Wno-unused-parameter',
  '-Wmissing-prototypes',
  '-Wshadow',
  '-Wformat=2',
  '-Wvla',
  language: 'c',
)

# Only the toolkit's headers are needed: the driver, NVRTC and EGL are opened at run time.
cuda_roots = [get_option('cuda-path')]
if cuda_roots == ['']
  cuda_roots = [
    dependency('gstreamer-1.0').get_variable('prefix'),
    '/usr/local/cuda',
    '/opt/cuda',
    '/usr',
  ]
endif
fs = import('fs')
cuda_include = ''
foreach root : cuda_roots
  foreach folder : ['include', 'targets/x86_64-linux/include', 'targets/sbsa-linux/include']
    if cuda_include == '' and fs.exists(root / folder / 'cuda.h') and fs.exists(root / folder / 'nvrtc.h')
      cuda_include = root / folder
    endif
  endforeach
endforeach
if cuda_include == ''
  error('cuda.h and nvrtc.h were not found. Install the CUDA Toolkit, or name it with -Dcuda-path.')
endif
cuda_dep = declare_dependency(
  compile_args: cuda_include == '/usr/include' ? [] : ['-isystem', cuda_include],
)

glib_dep = dependency('glib-2.0', version: '>= 2.68', include_type: 'system')
gst_deps = [
  glib_dep,
  cuda_dep,
  cc.find_library('m'),
  dependency('gio-2.0', include_type: 'system'),
  dependency('gmodule-no-export-2.0', include_type: 'system'),
  dependency('gstreamer-base-1.0', version: gst_version, include_type: 'system'),
  dependency('gstreamer-video-1.0', version: gst_version, include_type: 'system'),
  dependency('gstreamer-cuda-1.0', version: gst_version, include_type: 'system'),
  # GStreamer's CUDA header includes GL/gl.h.
  dependency('gl', include_type: 'system').partial_dependency(compile_args: true, includes: true),
  dependency('egl', include_type: 'system').partial_dependency(compile_args: true, includes: true),
]

subdir('kernels')
subdir('gst')
subdir('python')
subdir('tools')
subdir('pipelines')
subdir('tests', if_found: dependency('gstreamer-check-1.0', required: get_option('tests')))
