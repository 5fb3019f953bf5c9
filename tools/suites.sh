#!/usr/bin/env bash
# usage: suites.sh FOLDER [SUITE...]
# Runs the test programs in FOLDER, $JOBS at a time, and ends with a count of their tests.
set -euo pipefail
folder=$1
shift
known=()
for program in "$folder"/test-*; do
  if [[ -f $program && -x $program ]]; then known+=("${program##*/test-}"); fi
done
(($# > 0)) || set -- "${known[@]}"
for name; do
  [[ -f $folder/test-$name ]] || { echo "There is no suite \"$name\". The suites are: ${known[*]}" >&2 && exit 2; }
done

logs=$(mktemp -d)
trap 'rm -rf "$logs"' EXIT

run_suite() {
  local start=$SECONDS status=0
  timeout 900 "$folder/test-$1" >"$logs/$1" 2>&1 </dev/null || status=$?
  case $status in
    0) printf '%-13s ok, %d s\n' "$1" $((SECONDS - start)) && grep -h ' is skipped: ' "$logs/$1" ;;
    77) printf '%-13s %s\n' "$1" "$(cat "$logs/$1")" ;;
    *) printf '%-13s FAILED\n%s\n' "$1" "$(cat "$logs/$1")" ;;
  esac || true
  echo "exit status $status" >>"$logs/$1"
}

for name; do
  while (($(jobs -pr | wc -l) >= ${JOBS:-2})); do wait -n; done
  run_suite "$name" &
done
wait

# A suite that fails without a count of its own, as in a crash, is one failure.
awk -F '[:,] *' '
  FNR == 1 { bad = 0 }
  $2 == "Checks" { bad = $5 + $7; passed += $3 - bad; failed += bad }
  $0 == "exit status 77" { skipped++; next }
  /^exit status [1-9]/ && !bad { failed++ }
  END { printf "%d passed, %d failed, %d skipped\n", passed, failed, skipped; exit failed > 0 }
' "$logs"/*
