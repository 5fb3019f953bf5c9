#!/usr/bin/env bash
# usage: bench.sh FOLDER [CASE...]
# Runs the benchmarks in FOLDER. A case may also be a whole one of them: channels or filter.
set -euo pipefail
folder=$1
shift
(($# > 0)) || set -- channels filter
known=" channels filter $({ "$folder/bench-channels" --list && "$folder/bench-filter" --list; } | xargs) "
for name; do
  [[ $known == *" $name "* ]] || { echo "There is no case \"$name\". The cases are:$known" >&2 && exit 2; }
done

for program in channels filter; do
  if [[ " $* " == *" $program "* ]]; then
    "$folder/bench-$program"
  elif "$folder/bench-$program" --list | grep -Fx -f <(printf '%s\n' "$@") >/dev/null; then
    "$folder/bench-$program" "$@"
  fi
done
