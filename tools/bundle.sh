#!/usr/bin/env bash
# `./run bundle`: makes bundle/, which runs anywhere that has glibc, and on a GPU host uses its
# driver and toolkit.
set -euo pipefail
root=$(dirname "$(dirname "$(readlink -f "$0")")")
bundle=$root/bundle
limit_mb=45

# What the tests, the benchmarks and the demo use
plugins=(app compositor coreelements coretracers debug debugutilsbad isomp4 matroska nvcodec
  playback png jpeg rawparse typefindfunctions unixfd videoconvertscale videocrop videofilter videoparsersbad videorate
  videotestsrc vpx)

rm -rf "$bundle"
mkdir -p "$bundle"/{bin,lib,plugins,python,source/tests}
cp "$(type -P gst-launch-1.0)" "$(type -P gst-inspect-1.0)" "$root"/build/tools/{cudaring-demo,gst-cudaring} \
  "$root"/build/tests/benchmarks/bench-{batches,channels,filter,transfers} "$root"/build/tests/{bare-peer,make-h264} \
  "$root"/build/pipelines/read-frames "$bundle/bin"
find "$root/build/tests" -maxdepth 1 -type f -name 'test-*' ! -name test-python -exec cp -t "$bundle/bin" {} +

originals=("$root/build/gst/elements/libgstcudaring.so")
for name in "${plugins[@]}"; do
  originals+=("$(pkg-config --variable=pluginsdir gstreamer-1.0)/libgst$name.so")
done
cp "${originals[@]}" "$bundle/plugins"

# Every library that they need, but for glibc, which must match the host's loader
ldd "${originals[@]}" "$root"/build/tests/test-ring "$root"/build/tests/benchmarks/bench-channels |
  sed -n 's|.* => \(/.*\) (0x.*|\1|p' |
  grep -Ev '/lib(c|m|dl|rt|pthread|resolv|util)\.so' | sort -u |
  xargs -d '\n' -n 1 cp -L -t "$bundle/lib"
strip --strip-unneeded "$bundle"/{bin,lib,plugins}/*

cp "$root"/tools/{suites,bench}.sh "$root/tests/benchmarks/peers.py" \
  "$root"/build/tests/{test-python,benchmarks/bench-python} "$bundle/bin"
cp -r "$root/pipelines" "$bundle/source"
cp -r "$root/tests/python" "$bundle/source/tests"
# It runs on the host's Python.
if [[ -d $root/build/python/cudaring ]]; then
  mkdir "$bundle/python/cudaring"
  find "$root/build/python/cudaring" -maxdepth 1 -type f -exec cp -t "$bundle/python/cudaring" {} +
fi
cp "$root/tools/bundle-run.sh" "$bundle/run"
for command in exec test bench demo; do ln -s run "$bundle/$command"; done

size_mb=$(du -sm "$bundle" | cut -f 1)
echo "$bundle: $size_mb MB. Copy it to the GPU host, and run its test, bench, demo or exec."
((size_mb < limit_mb)) || {
  echo "That is over the limit of $limit_mb MB." >&2
  exit 1
}
