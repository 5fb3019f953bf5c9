#!/usr/bin/env bash
# `./run lint [--fix]`. With --fix it only reformats.
set -euo pipefail
root=$(dirname "$(dirname "$(readlink -f "$0")")")
# shellcheck source=tools/setup.sh
. "$root/tools/setup.sh"
cd "$root"

if conda_environment "$root/.env-lint" "$root/tools/linters.yml"; then
  PATH=$root/.env-lint/bin:$PATH
elif ! type -P clang-format clang-tidy mypy ruff shellcheck >/dev/null; then
  echo "Install micromamba, mamba or conda, or else the linters that tools/linters.yml names." >&2
  exit 1
fi

mapfile -t sources < <(find gst kernels pipelines python tests tools -name '*.[ch]' -o -name '*.cu')
if [[ ${1:-} == --fix ]]; then
  ruff format --quiet
  exec clang-format -i "${sources[@]}"
fi

clang-format --dry-run --Werror "${sources[@]}"
ruff format --quiet --check
ruff check --quiet
quietly mypy --strict --cache-dir=build/mypy python/cudaring
shellcheck -x run .ci/run tools/*.sh pipelines/*.sh tests/python/*.sh
printf '%s\n' "${sources[@]}" | grep '\.c$' |
  xargs -P "$(nproc)" -n 4 clang-tidy -p build --quiet --extra-arg=--sysroot=/ 2>&1 |
  { grep -Ev 'warnings? generated|Processing file|^\.$' || true; }

# The pixel code is whole C only as the filter generates it. The checks left out are those that its
# constants, and the parts that one kernel does not use, set off.
generated=$(mktemp -d)
trap 'rm -rf "$generated"' EXIT
printf '%s\n' 'LUT_3D_SIZE 2' {0,1}' '{0,1}' '{0,1} >"$generated/a.cube"
ops=$(basename -s .cu kernels/*.cu | sed "s|^lut$|lut(file=$generated/a.cube)|" | paste -s -d ,)
CUDARING_DEVICE=host CUDARING_DUMP_DIR=$generated quietly gst-launch-1.0 videotestsrc num-buffers=1 ! \
  video/x-raw,format=NV12,colorimetry=bt2020 ! cudaringfilter ops="$ops" ! \
  video/x-raw,width=200,colorimetry=bt709 ! cudaringfilter method=bilinear ! video/x-raw,width=20 ! fakesink
skipped=(bugprone-{branch-clone,implicit-widening-'*',integer-division,narrowing-conversions}
  misc-redundant-expression clang-analyzer-deadcode.DeadStores clang-diagnostic-{unknown-pragmas,unused-'*'})
quietly clang-tidy --config-file=.clang-tidy --checks="$(printf -- '-%s,' "${skipped[@]}")" \
  "$generated"/*.c -- --sysroot=/ -std=gnu11 -Wall
echo "clean"
