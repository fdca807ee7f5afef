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
#
# With LU_FORBID_SKIPS=1 a test fails if it, or a part of it, is skipped. Only the data suite may then skip, and only if
# the folder LU_DATA is absent. LU_LEAVE_OUT lists server tests that are not run, as in "tap/cluster data/sakila".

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
read -ra LEFT_OUT <<<"${LU_LEAVE_OUT:-}"
passed=0 skipped=0 failures=() server_tests=()

# Lists the tests of a suite whose names match a pattern.
test_names() {
  local before=${FILES[$1]%\%*} after=${FILES[$1]#*%} file
  for file in $(compgen -G "$before$2$after" | sort); do
    file=${file#"$before"}
    echo "${file%"$after"}"
  done
}

may_skip() {
  [[ -z ${LU_FORBID_SKIPS:-} || ($1 == data && ! -d $LU_DATA) ]]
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
run_tap() {
  if [[ $1 == old_version ]]; then PG_CONFIG=$PG_CONFIG test/old_version.sh || return; fi
  if [[ $1 == on_mysql && ! -v LU_MYSQLD ]] && command -v micromamba >/dev/null; then
    LU_MYSQLD=$(test/conda.sh mysql-server=9 printenv LU_MYSQLD) || return
    export LU_MYSQLD
  fi
  run_perl "test/t/$1.pl"
}
run_data() {
  if [[ $1 == unload && -d $LU_DATA ]] && command -v micromamba >/dev/null; then
    PATH=$(test/conda.sh duckdb-cli=1.5 printenv PATH | tail -n 1) || return
  fi
  run_perl "test/data/$1.pl"
}

# Of sanitizers and assertions. A process may fail on its way out, after its test has passed.
crash_reports() {
  grep -rsE 'ERROR: AddressSanitizer|: runtime error: |TRAP: ' "$1"
}

# A TAP test starts its own servers, so it runs as their user, in a copy of test/ that this user can read.
# One that is named *_as_caller stays root, if the caller is.
run_perl() {
  local copy=$LU_CLUSTER/tap work output status=0 as_user=as_server_user
  if [[ $1 == *_as_caller.pl ]]; then as_user='command'; fi
  work=$(as_server_user mktemp -d -p "$copy" XXXX)
  output=$(cd "$copy" && TMPDIR=$LU_CLUSTER TESTDIR=$work TESTDATADIR=$work/tmp_check TESTLOGDIR=$work/tmp_check/log \
    PG_TEST_PORT_DIR=$copy/ports PG_REGRESS=$(pgxs_test_dir)/regress/pg_regress LU_DATA=$copy/data \
    "$as_user" prove -v -I "${LU_PERL_MODULES:-$(pgxs_test_dir)/perl}" -I test/t/lib "$1" 2>"$work/diagnostics") || status=1
  if ((status)) || crash_reports "$work/tmp_check/log"; then
    status=1
    cat "$work/diagnostics"
    grep -vE '^ *(ok [0-9]+|#)' <<<"$output"
    mkdir -p log && cp -R "$work/tmp_check/log/." log
  elif [[ $output == *'Result: NOTESTS'* ]]; then
    sed -n 's/.* skipped: //p' <<<"$output"
    status=$SKIPPED
  elif grep -iE '^ *(not )?ok [0-9]+(.*[^\])? ?# (skip|todo)' <<<"$output"; then
    status=$SKIPPED
  fi
  rm -rf "$work"
  return "$status"
}

prepare_server_suites() {
  start_main_server
  mkdir "$LU_CLUSTER/tap"
  cp -R src test docs debian ./*.md LICENSE META.json Makefile ./*.control "$LU_CLUSTER/tap"
  if [[ -d $LU_DATA ]]; then cp -RL --no-preserve=mode "$LU_DATA" "$LU_CLUSTER/tap/data"; fi
  give_to_server_user "$LU_CLUSTER/tap"
  server_started=true
}

# Runs one test, prints its outcome in one piece, and adds it to the tally.
run_test() {
  local id=$1/$2 output status=0 started=$SECONDS
  output=$("run_$1" "$2" 2>&1) || status=$?
  if ((status == SKIPPED)) && ! may_skip "$1"; then status=1 output="A skip is forbidden: $output"; fi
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
    if [[ " ${LEFT_OUT[*]} " == *" $suite/$name "* ]]; then
      echo "left out  $suite/$name"
      continue
    fi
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
  local build=${LU_BUILD_DIR:-build}/unit output status=0 count skips failed_tests
  cmake -S . -B "$build" -DCMAKE_CXX_FLAGS="$LU_CXXFLAGS" -DCMAKE_RULE_MESSAGES=OFF -DCMAKE_TARGET_MESSAGES=OFF >/dev/null
  MAKEFLAGS=-s cmake --build "$build" -j "${JOBS:-1}"
  output=$("$build/unit_tests" --gtest_brief=1 --gtest_color=no --gtest_filter="$1" 2>&1) || status=$?
  count=$(sed -n 's/^\[  PASSED  \] \([0-9]*\) .*/\1/p' <<<"$output")
  passed=$((passed + ${count:-0}))
  skips=$(awk '/^\[  SKIPPED \] [0-9]+ / { n += $4 } /YOU HAVE [0-9]+ DISABLED/ { n += $3 } END { print n + 0 }' <<<"$output")
  if may_skip unit; then
    skipped=$((skipped + skips))
  elif ((skips)); then
    status=1 output="A skip is forbidden: $output"
  fi
  if ((status == 0)); then
    ((count + skips > 0)) || die "no test matches unit/$1"
    echo "ok    unit ($count tests)"
  else
    printf 'FAIL  unit\n%s\n' "$output"
    mapfile -t failed_tests < <(sed -n 's|^\[  FAILED  \] \([^ ,]*\).* ms)$|unit/\1|p' <<<"$output")
    failures+=("${failed_tests[@]:-unit}")
  fi
}

for id in "${LEFT_OUT[@]}"; do
  [[ -n ${FILES[${id%%/*}]:-} && $(test_names "${id%%/*}" "${id#*/}") == "${id#*/}" ]] ||
    die "LU_LEAVE_OUT names $id, which is no test"
done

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
    [[ -n $(test_names "$suite" "$pattern") ]] || die "no test matches $selection"
    run_server_suite "$suite" "$pattern"
  fi
done

count_server_tests
if [[ -v server_started ]] && crash_reports "$LU_CLUSTER/main.log"; then failures+=(crashes); fi
if ((${#failures[@]})); then
  echo "Failed: ${failures[*]}"
  if [[ -v server_started ]]; then mkdir -p log && cp "$LU_CLUSTER/main.log" log && echo "The servers' logs are in log/."; fi
fi
tally="$passed passed, ${#failures[@]} failed"
if ((skipped)); then tally+=", $skipped skipped"; fi
echo "$tally"
((${#failures[@]} == 0))
