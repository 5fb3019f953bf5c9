#!/usr/bin/env bash
# `./run test [SUITE...]`
set -euo pipefail
root=$(dirname "$(dirname "$(readlink -f "$0")")")
# shellcheck source=tools/setup.sh
. "$root/tools/setup.sh"

export CUDARING_CACHE_DIR=${CUDARING_CACHE_DIR:-$root/build/kernel-cache}
(($# == 0)) || exec "$root/tools/suites.sh" "$root/build/tests" "$@"

echo "== linters"
"$root/tools/lint.sh"

echo "== host device, under AddressSanitizer and UndefinedBehaviorSanitizer"
(
  build "$root/build-sanitize" -Db_sanitize=address,undefined -Db_lundef=false -Dwerror=true \
    -Dintrospection=disabled
  GST_PLUGIN_PATH=
  use_build "$root/build-sanitize"
  # GStreamer's tools load the plugin too, and were not built with the sanitizer.
  runtime=$("${CC:-cc}" -print-file-name=libasan.so)
  export CUDARING_DEVICE=host CUDARING_TEST_PRELOAD=$runtime
  export UBSAN_OPTIONS=halt_on_error=1:print_stacktrace=1
  export ASAN_OPTIONS=fast_unwind_on_malloc=0:malloc_context_size=12
  quietly env LD_PRELOAD="$runtime" ASAN_OPTIONS=detect_leaks=0 gst-inspect-1.0 cudaring
  "$root/tools/suites.sh" "$root/build-sanitize/tests"
)

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

echo "== demo"
(
  cd "$scratch"
  timeout 120 "$root/build/tools/cudaring-demo"
  [[ -s cudaring-demo.png ]]
)

echo "== Pillow and OpenCV"
python=python3
if conda_environment "$root/.env-references" "$root/tools/references.yml"; then
  python=$root/.env-references/bin/python
fi
"$python" "$root/tests/references.py"

echo "== example"
(
  cd "$scratch"
  gst-launch-1.0 -q videotestsrc num-buffers=40 ! video/x-raw,format=I420 ! vp8enc ! webmmux ! filesink location=in.webm
  gst-launch-1.0 -q filesrc location=in.webm ! decodebin3 ! video/x-raw ! filesink location=direct.yuv
  CUDARING_DIR=. timeout 120 "$root/pipelines/one-file-two-readers.sh" in.webm .
  cmp direct.yuv all.yuv
  [[ -s first.jpg ]]
  echo "equal to direct decoding"
)

echo "== suites"
"$root/tools/suites.sh" "$root/build/tests"
