#!/usr/bin/env bash
# Checks the format and runs the linters. Every warning is an error.
#
#   test/lint.sh           every file that git does not ignore
#   test/lint.sh FILE...   only these
#
# LU_ANALYZER_STEPS is how far clang's analyzer follows the paths of one function; by default as far as clang does.

# shellcheck source=test/cluster.sh
source "$(dirname "$0")/cluster.sh"
cd "$LU_ROOT"

if (($#)); then files=("$@"); else mapfile -t files < <(git ls-files --cached --others --exclude-standard); fi
((${#files[@]})) || die "git lists no files here"
failures=()

# check NAME PATTERN COMMAND... runs the command on the files whose paths match.
check() {
  local name=$1 pattern=$2 file matches=()
  shift 2
  for file in "${files[@]}"; do
    if [[ $file =~ $pattern && -f $file ]]; then matches+=("$file"); fi
  done
  ((${#matches[@]})) || return 0
  echo "$name: ${#matches[@]} files"
  "$@" "${matches[@]}" || failures+=("$name")
}

# tidy_with COMMAND CHECKS COMPILER_FLAG FILE...
tidy_with() {
  local command
  read -ra command <<<"$1"
  printf '%s\0' "${@:4}" | "${command[@]}" xargs -0 -P "${JOBS:-1}" -I {} clang-tidy --quiet --checks="$2" {} -- "$3" \
    -Xclang -analyzer-config -Xclang "max-nodes=${LU_ANALYZER_STEPS:-225000}" \
    -D_GNU_SOURCE -fno-caret-diagnostics -Isrc -isystem "$("$PG_CONFIG" --includedir-server)" \
    -isystem "$("$PG_CONFIG" --includedir)" -isystem "$(mariadb_config --variable=pkgincludedir)" -DLU_VERSION='""'
}

# tidy COMPILER_FLAG FILE...
# Version 22 is four times faster, since it skips the system's headers, but its analyzer is slower than Debian's.
tidy() {
  local status=0 others='-bugprone-*,-misc-*,-modernize-*,-performance-*,-readability-*'
  tidy_with 'test/conda.sh clang-tools=22' '-clang-analyzer-*' "$@" || status=$?
  tidy_with env "$others,readability-redundant-member-init" "$@" && return "$status"
}

# The extension's files are checked by folder, as they are compiled. The largest folder goes first.
tidy_cpp() {
  local folders others
  make -s unified-sources PG_CONFIG="$PG_CONFIG"
  mapfile -t folders < <(printf '%s\n' "$@" | sed -n 's|^src/\([^/]*\)/.*|objects/UnifiedSource-\1.cpp|p' | sort |
    uniq -c | sort -rn | awk '{ print $2 }')
  mapfile -t others < <(printf '%s\n' "$@" | grep -v '^src/')
  tidy -std=c++20 "${folders[@]}" "${others[@]}"
}

check clang-format '\.(c|cpp|hpp)$' clang-format --dry-run --Werror
check includes '^src/.*\.[ch]pp$' test/includes.sh
check shellcheck '\.sh$|^\.ci/run$|^src/bin/' shellcheck --external-sources
check 'ruff check' '\.py$' test/conda.sh ruff=0.16 ruff check --quiet
check 'ruff format' '\.py$' test/conda.sh ruff=0.16 ruff format --quiet --diff
check mypy '\.py$' mypy --strict --no-error-summary
check 'clang-tidy on C' '\.c$' tidy -std=gnu17
check 'clang-tidy on C++' '\.cpp$' tidy_cpp

((${#failures[@]} == 0)) || die "failed: ${failures[*]}"
