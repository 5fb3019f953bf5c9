# The library with all its symbols. A program that links it loads it first, so the plugin binds to
# it too, and tests can reach into the very code that the elements run.
inner_dep = declare_dependency(
  link_with: shared_library('gstcudaring-inner',
    link_whole: all_libs,
    link_args: '-Wl,-Bsymbolic-functions',
    dependencies: gst_deps,
  ),
  include_directories: gst_include,
  dependencies: gst_deps,
)

rig_deps = [
  inner_dep,
  dependency('gstreamer-app-1.0', include_type: 'system'),
  dependency('gstreamer-check-1.0', include_type: 'system'),
]
rig_dep = declare_dependency(
  link_with: static_library('rig', 'rig.c', 'batching.c', 'cargo.c', 'embedding.c', 'filtering.c', 'pictures.c', 'reference.c', dependencies: rig_deps),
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
  'handles': ['check/handles.c'],
  'receiving': ['check/receiving.c'],
  'matching': ['check/matching.c'],
  'groups': ['check/groups.c'],
  'formats': ['check/formats.c'],
  'geometry': ['check/geometry.c'],
  'operations': ['check/operations.c'],
  'code': ['check/code.c'],
  'tensors': ['check/tensors.c'],
  'filter': ['check/filter.c'],
  'rows': ['check/rows.c'],
  'muxing': ['check/muxing.c'],
  'gathering': ['check/gathering.c'],
  'annotations': ['check/annotations.c'],
  'cache': ['check/cache.c'],
  'gpu-kernels': ['gpu/kernels.c'],
  'gpu-batch': ['gpu/batch.c', 'gpu/calls.c'],
  'gpu-upstream': ['gpu/upstream.c', 'gpu/h264.c'],
  'gpu-memory': ['gpu/memory.c', 'gpu/calls.c'],
  'gpu-transfers': ['gpu/transfers.c', 'gpu/calls.c'],
  'gpu-copy': ['gpu/copy.c', 'gpu/calls.c'],
  'gpu-streams': ['gpu/streams.c', 'gpu/calls.c'],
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

executable('make-h264', 'gpu/makeh264.c', 'gpu/h264.c', dependencies: gst_deps)
fs.copyfile('python/run.sh', 'test-python')

subdir('benchmarks')
