#!/usr/bin/env bash
# Builds with warnings as errors, and runs tests on throwaway servers.
#
#   test/run.sh                      every suite
#   test/run.sh SUITE[/NAME]...      some suites or tests, as in: unit regress/sync 'tap/0*'
#
#   unit       test/unit/*.cpp                  GoogleTest; NAME is a filter such as 'SqlName.*'
#   regress    sql/NAME.sql                     pg_regress; the output is in results/
#   isolation  test/isolation/specs/NAME.spec   the output is in output_iso/results/
#   cases      test/cases/NAME/                 awkward schemas
#   property   test/property/random_NAME.py     random schemas and changes, against a model
#   tap        test/t/NAME.pl                   the logs of a failed test are in log/
#   data       test/data/NAME.pl                sample databases in LU_DATA, by default ../shared/data
#   server     every suite but unit

# shellcheck source=test/cluster.sh
source "$(dirname "$0")/cluster.sh"
cd "$LU_ROOT"

export LU_CXXFLAGS="-Werror ${LU_CXXFLAGS:-}"
LU_DATA=${LU_DATA:-$LU_ROOT/../shared/data}
declare -A FILES=(
  [regress]='sql/%.sql' [isolation]='test/isolation/specs/%.spec' [cases]='test/cases/%/case.json'
  [property]='test/property/random_%.py' [tap]='test/t/%.pl' [data]='test/data/%.pl'
)
SKIPPED=77
passed=0 skipped=0 failures=() server_tests=()

# Lists the tests of a suite whose names match a pattern.
test_names() {
  local before=${FILES[$1]%\%*} after=${FILES[$1]#*%} file
  for file in $(compgen -G "$before$2$after" | sort); do
    file=${file#"$before"}
    echo "${file%"$after"}"
  done
}

# compare_output PROGRAM INPUT_DIR OUTPUT_DIR NAME
compare_output() {
  [[ -f $2/expected/$4.out ]] || echo "$2/expected/$4.out is missing: read $3/results/$4.out and copy it there"
  rm -f "$3/regression.diffs"
  "$(pgxs_test_dir)/$1" --bindir="$(private_dir --bindir)" --inputdir="$2" --outputdir="$3" "$4" >"$LU_CLUSTER/out" 2>&1 ||
    { cat "$3/regression.diffs" "$LU_CLUSTER/out" && return 1; }
}

run_regress() { compare_output regress/pg_regress . . "$1"; }
run_isolation() { compare_output isolation/pg_isolation_regress test/isolation output_iso "$1"; }
run_cases() { test/cases/run.py "test/cases/$1"; }
run_property() { "test/property/random_$1.py"; }
run_tap() { run_perl "test/t/$1.pl"; }
run_data() { run_perl "test/data/$1.pl"; }

# A process may fail on its way out, after its test has passed.
sanitizer_reports() {
  grep -rsE 'ERROR: AddressSanitizer|: runtime error: ' "$1"
}

# A TAP test starts its own servers, so it runs as their user, in a copy of test/ that this user can read.
run_perl() {
  local copy=$LU_CLUSTER/tap work output status=0
  work=$(as_server_user mktemp -d -p "$copy" XXXX)
  output=$(cd "$copy" && TMPDIR=$LU_CLUSTER TESTDIR=$work TESTDATADIR=$work/tmp_check TESTLOGDIR=$work/tmp_check/log \
    PG_TEST_PORT_DIR=$copy/ports PG_REGRESS=$(pgxs_test_dir)/regress/pg_regress LU_DATA=$copy/data \
    as_server_user prove -I "${LU_PERL_MODULES:-$(pgxs_test_dir)/perl}" -I test/t/lib "$1" 2>&1) || status=1
  if ((status)) || sanitizer_reports "$work/tmp_check/log"; then
    status=1
    echo "$output"
    mkdir -p log && cp -R "$work/tmp_check/log/." log
  elif [[ $output == *'Result: NOTESTS'* ]]; then
    sed -n 's/.* skipped: //p' <<<"$output"
    status=$SKIPPED
  fi
  rm -rf "$work"
  return "$status"
}

prepare_server_suites() {
  start_main_server
  mkdir "$LU_CLUSTER/tap"
  cp -R test docs debian ./*.md LICENSE META.json Makefile ./*.control "$LU_CLUSTER/tap"
  if [[ -d $LU_DATA ]]; then cp -RL --no-preserve=mode "$LU_DATA" "$LU_CLUSTER/tap/data"; fi
  give_to_server_user "$LU_CLUSTER/tap"
  server_started=true
}

# Runs one test, prints its outcome in one piece, and adds it to the tally.
run_test() {
  local id=$1/$2 output status=0 started=$SECONDS
  output=$("run_$1" "$2" 2>&1) || status=$?
  case $status in
    0) echo "ok    $id ($((SECONDS - started)) s)" && echo "$id" >>"$LU_CLUSTER/passed" ;;
    "$SKIPPED") echo "skip  $id: $output" && echo "$id" >>"$LU_CLUSTER/skipped" ;;
    *) printf 'FAIL  %s\n%s\n' "$id" "$output" ;;
  esac
}

# Tests that start their own servers run side by side.
run_server_suite() {
  local suite=$1 name at_once=1 running=0
  if [[ ${FILES[$suite]} == *.pl ]]; then at_once=${JOBS:-1}; fi
  for name in $(test_names "$suite" "$2"); do
    [[ -v server_started ]] || prepare_server_suites
    server_tests+=("$suite/$name")
    if ((at_once == 1)); then
      run_test "$suite" "$name"
    else
      if ((running++ >= at_once)); then wait -n; fi
      # A background job would otherwise ignore Ctrl-C.
      (trap - INT && run_test "$suite" "$name") &
    fi
  done
  wait
}

count_server_tests() {
  local id
  for id in "${server_tests[@]}"; do
    if grep -qsxF "$id" "$LU_CLUSTER/passed"; then
      passed=$((passed + 1))
    elif grep -qsxF "$id" "$LU_CLUSTER/skipped"; then
      skipped=$((skipped + 1))
    else
      failures+=("$id")
    fi
  done
}

run_unit_suite() {
  local build=${LU_BUILD_DIR:-build}/unit output status=0 count failed_tests
  cmake -S . -B "$build" -DCMAKE_CXX_FLAGS="$LU_CXXFLAGS" -DCMAKE_RULE_MESSAGES=OFF -DCMAKE_TARGET_MESSAGES=OFF >/dev/null
  MAKEFLAGS=-s cmake --build "$build" -j "${JOBS:-1}"
  output=$("$build/unit_tests" --gtest_brief=1 --gtest_color=no --gtest_filter="$1" 2>&1) || status=$?
  count=$(sed -n 's/^\[  PASSED  \] \([0-9]*\) .*/\1/p' <<<"$output")
  passed=$((passed + ${count:-0}))
  if ((status == 0)); then
    ((count > 0)) || die "no test matches unit/$1"
    echo "ok    unit ($count tests)"
  else
    printf 'FAIL  unit\n%s\n' "$output"
    mapfile -t failed_tests < <(sed -n 's|^\[  FAILED  \] \([^ ,]*\).* ms)$|unit/\1|p' <<<"$output")
    failures+=("${failed_tests[@]:-unit}")
  fi
}

(($#)) || set -- unit server
selections=()
for selection; do
  if [[ $selection == server ]]; then selections+=(regress isolation cases property tap data); else selections+=("$selection"); fi
done
for selection in "${selections[@]}"; do
  suite=${selection%%/*} pattern='*'
  if [[ $selection == */?* ]]; then pattern=${selection#*/}; fi
  if [[ $suite == unit ]]; then
    run_unit_suite "$pattern"
  else
    [[ -n $suite && -n ${FILES[$suite]:-} ]] || usage
    [[ $pattern == '*' || -n $(test_names "$suite" "$pattern") ]] || die "no test matches $selection"
    run_server_suite "$suite" "$pattern"
  fi
done

count_server_tests
if [[ -v server_started ]] && sanitizer_reports "$LU_CLUSTER/main.log"; then failures+=(sanitizers); fi
if ((${#failures[@]})); then
  echo "Failed: ${failures[*]}"
  if [[ -v server_started ]]; then mkdir -p log && cp "$LU_CLUSTER/main.log" log && echo "The servers' logs are in log/."; fi
fi
if ((skipped)); then echo "$skipped skipped"; fi
echo "$passed passed, ${#failures[@]} failed"
((${#failures[@]} == 0))
