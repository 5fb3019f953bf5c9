#!/usr/bin/env bash
# `./run lint [--fix]`. With --fix it only reformats.
set -euo pipefail
root=$(dirname "$(dirname "$(readlink -f "$0")")")
# shellcheck source=tools/setup.sh
. "$root/tools/setup.sh"
cd "$root"

if conda_environment "$root/.env-lint" "$root/tools/linters.yml"; then
  PATH=$root/.env-lint/bin:$PATH
elif ! type -P clang-format clang-tidy shellcheck >/dev/null; then
  echo "Install micromamba, mamba or conda, or else the linters that tools/linters.yml names." >&2
  exit 1
fi

mapfile -t sources < <(find gst kernels tests tools -name '*.[ch]')
[[ ${1:-} != --fix ]] || exec clang-format -i "${sources[@]}"

clang-format --dry-run --Werror "${sources[@]}"
shellcheck -x run .ci/run tools/*.sh pipelines/*.sh
printf '%s\n' "${sources[@]}" | grep '\.c$' |
  xargs -P "$(nproc)" -n 4 clang-tidy -p build --quiet --extra-arg=--sysroot=/ 2>&1 |
  { grep -Ev 'warnings? generated|Processing file|^\.$' || true; }
echo "clean"
