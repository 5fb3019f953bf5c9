rig_deps = [
  cudaring_dep,
  dependency('gstreamer-app-1.0', include_type: 'system'),
  dependency('gstreamer-check-1.0', include_type: 'system'),
]
rig_dep = declare_dependency(
  link_with: static_library('rig', 'rig.c', 'cargo.c', 'filtering.c', 'pictures.c', 'reference.c', dependencies: rig_deps),
  include_directories: include_directories('.'),
  dependencies: rig_deps,
)

bare_deps = gst_deps + [dependency('gio-unix-2.0', include_type: 'system')]
bare_dep = declare_dependency(
  link_with: static_library('bare', 'bare.c', dependencies: bare_deps),
  include_directories: include_directories('.'),
  dependencies: bare_deps,
)
bare_peer = executable('bare-peer', 'gpu/peer.c', dependencies: bare_dep)

test_env = environment({'GST_REGISTRY': meson.project_build_root() / 'registry.bin'})
test_env.prepend('GST_PLUGIN_PATH', plugin_folder)

# Those in check/ run on whichever device the machine has; those in gpu/ skip without a GPU.
suites = {
  'ring': ['check/ring.c'],
  'plan': ['check/plan.c'],
  'stamps': ['check/stamps.c'],
  'delivery': ['check/delivery.c'],
  'lifecycle': ['check/lifecycle.c'],
  'frames': ['check/frames.c'],
  'time': ['check/time.c'],
  'errors': ['check/errors.c'],
  'meeting': ['check/meeting.c'],
  'formats': ['check/formats.c'],
  'geometry': ['check/geometry.c'],
  'operations': ['check/operations.c'],
  'code': ['check/code.c'],
  'tensors': ['check/tensors.c'],
  'filter': ['check/filter.c'],
  'cache': ['check/cache.c'],
  'gpu-kernels': ['gpu/kernels.c'],
  'gpu-upstream': ['gpu/upstream.c', 'gpu/h264.c'],
  'gpu-memory': ['gpu/memory.c', 'gpu/calls.c'],
  'gpu-transfers': ['gpu/transfers.c', 'gpu/calls.c'],
  'gpu-copy': ['gpu/copy.c', 'gpu/calls.c'],
  'gpu-egl': ['gpu/egl.c', 'gpu/calls.c'],
  'gpu-ends': ['gpu/ends.c', 'gpu/calls.c'],
  'gpu-plain': ['gpu/plain.c', 'gpu/calls.c'],
  'two-gpus': ['gpu/two.c', 'gpu/h264.c'],
}
foreach name, sources : suites
  test(name, executable('test-' + name, sources, dependencies: [rig_dep, bare_dep]),
    env: test_env,
    depends: [plugin, bare_peer],
    timeout: 900,
  )
endforeach

subdir('benchmarks')
