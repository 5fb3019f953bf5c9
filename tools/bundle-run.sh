#!/usr/bin/env bash
# A bundle's front door: `run COMMAND`, or a link to it that is named for the command.
set -euo pipefail
here=$(dirname "$(readlink -f "$0")")
command=$(basename "$0")
if [[ $command == run ]]; then
  command=${1:-}
  shift || true
fi

export PATH=$here/bin:$PATH PYTHONPATH=$here/python${PYTHONPATH:+:$PYTHONPATH} CUDARING_SOURCE=$here/source
export LD_LIBRARY_PATH=$here/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}:${CUDA_PATH:-/usr/local/cuda}/lib64
export GST_PLUGIN_SYSTEM_PATH=$here/plugins GST_REGISTRY_FORK=no
export GST_REGISTRY=${XDG_CACHE_HOME:-$HOME/.cache}/cudaring-bundle/registry-$HOSTNAME.bin
# Now, since a program that scans the plugins itself starts CUDA, and can then no longer fork.
gst-inspect-1.0 cudaring >/dev/null

case $command in
  exec) exec "$@" ;;
  test) exec suites.sh "$here/bin" "$@" ;;
  bench) exec bench.sh "$here/bin" "$@" ;;
  demo) exec cudaring-demo "$@" ;;
  *) echo "usage: run exec CMD... | test [SUITE...] | bench [CASE...] | demo [VIDEO]" >&2 && exit 2 ;;
esac
