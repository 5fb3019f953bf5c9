#!/usr/bin/env bash
# The suite `python`: the package, the command, the examples, and what the library shows outside.
# It is copied beside the other suites' programs, in a build or a bundle.
set -euo pipefail
here=$(dirname "$(readlink -f "$0")")
export PATH=$PATH:$here:$here/../pipelines PYTHONDONTWRITEBYTECODE=1
if [[ -n ${CUDARING_TEST_PRELOAD:-} ]]; then
  export LD_PRELOAD=$CUDARING_TEST_PRELOAD ASAN_OPTIONS=detect_leaks=0:handle_segv=0 PYTHONMALLOC=malloc
fi
python3 -c 'import cudaring, numpy, pytest' 2>/dev/null || {
  echo "skipped: it needs the Python package, NumPy and pytest."
  exit 77
}
exec python3 -m pytest -q -p no:cacheprovider --tb=short "${CUDARING_SOURCE:?}/tests/python" "$@"
