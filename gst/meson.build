gst_include = include_directories('.')

# The protocol needs only GLib, and building it apart keeps it so.
ring_lib = static_library('ring',
  'ring/address.c',
  'ring/door.c',
  'ring/error.c',
  'ring/publisher.c',
  'ring/shm.c',
  'ring/subscriber.c',
  'ring/wait.c',
  'ring/wire.c',
  dependencies: glib_dep,
)

cudaring_lib = shared_library('gstcudaring-1.0',
  'device/cuda.c',
  'device/device.c',
  'device/driver.c',
  'device/fences.c',
  'device/host.c',
  'device/layout.c',
  'device/nvrtc.c',
  'device/plan.c',
  'cudaring/chunk.c',
  'cudaring/debug.c',
  'cudaring/gstcudaringmeta.c',
  'cudaring/link.c',
  'cudaring/metas.c',
  'cudaring/output.c',
  'cudaring/pool.c',
  'cudaring/reader.c',
  'cudaring/record.c',
  'cudaring/report.c',
  'cudaring/stats.c',
  'cudaring/store.c',
  'cudaring/surface.c',
  'cudaring/timeline.c',
  'cudaring/writer.c',
  link_whole: ring_lib,
  link_args: '-Wl,-Bsymbolic-functions',
  dependencies: gst_deps,
  soversion: 0,
  install: true,
)
cudaring_dep = declare_dependency(
  link_with: cudaring_lib,
  include_directories: gst_include,
  dependencies: gst_deps,
)
install_headers('cudaring/gstcudaringmeta.h', subdir: 'gstreamer-1.0/gst/cudaring')
import('pkgconfig').generate(
  name: 'gstreamer-cudaring-1.0',
  description: 'Zero-copy video channels on NVIDIA GPUs',
  libraries: ['-L${libdir}', '-lgstcudaring-1.0'],
  requires: 'gstreamer-1.0',
  subdirs: 'gstreamer-1.0',
)

subdir('elements')
