#!/usr/bin/env bash
# usage: bench.sh FOLDER [CASE...]
# Runs the benchmarks in FOLDER. A case may also be the name of a whole one of them.
set -euo pipefail
folder=$1
shift
programs=(channels filter batches transfers python)
(($# > 0)) || set -- "${programs[@]}"
known=" ${programs[*]} $(for program in "${programs[@]}"; do "$folder/bench-$program" --list; done | xargs) "
for name; do
  [[ $known == *" $name "* ]] || { echo "There is no case \"$name\". The cases are:$known" >&2 && exit 2; }
done

for program in "${programs[@]}"; do
  if [[ " $* " == *" $program "* ]]; then
    "$folder/bench-$program"
  elif "$folder/bench-$program" --list | grep -Fx -f <(printf '%s\n' "$@") >/dev/null; then
    "$folder/bench-$program" "$@"
  fi
done
