#!/usr/bin/env bash
# Runs a command with a program that Debian lacks, which micromamba installs from conda-forge on first use.
#
#   test/conda.sh postgresql=18 COMMAND...   COMMAND builds for that PostgreSQL and tests with it, as in "test/run.sh"
#   test/conda.sh mysql-server=9 COMMAND...  COMMAND's tests start that MySQL in the place of MariaDB
#   test/conda.sh ruff=0.16 COMMAND...       COMMAND finds the program on its PATH

# shellcheck source=test/cluster.sh
source "$(dirname "$0")/cluster.sh"

(($# >= 2)) || usage
package=$1
shift

# The tests that cannot run on conda-forge's PostgreSQL. Each of them runs on Debian's.
LEFT_OUT=(
  tap/source_mysql_fdw # no mysql_fdw
  tap/cluster    # no PL/Proxy
  tap/cluster_load    # no PL/Proxy
  tap/job_timers # no pg_cron
  tap/update     # it adds scripts to a private copy of the installation, and this one cannot be copied
)
if [[ $package == postgresql=16 ]]; then # no ICU
  LEFT_OUT+=(regress/keys_comparison regress/keys_in_environments tap/same_rules tap/sync_locales)
fi

cache=$(cache_folder)
prefix=$cache/$(cksum <<<"$LU_ROOT" | cut -d' ' -f1)/${package/=/-}
umask 022
if [[ ! -d $prefix/bin ]]; then
  command -v micromamba >/dev/null || die "micromamba is needed to install $package from conda-forge"
  echo "Installing $package from conda-forge into $prefix" >&2
  packages=("$package")
  if [[ $package == clang-tools=* ]]; then packages+=("clang-${package#*=}"); fi # it has the compiler's own headers
  micromamba create -q -y -p "$prefix" -c conda-forge "${packages[@]}"
fi

if [[ $package == postgresql=* ]]; then
  # This build lacks the TAP modules, names a compiler that is not installed, passes it flags that gcc 12 lacks, and
  # includes a header that glibc dropped.
  LU_PERL_MODULES=$(pgxs_test_dir)/perl
  export LU_PERL_MODULES CC=${CC:-gcc} CXX=${CXX:-g++}
  sed -i -E 's/ -(fexcess-precision=standard|Wmissing-variable-declarations)\b//g' "$prefix/lib/pgxs/src/Makefile.global"
  [[ -f $prefix/include/xlocale.h ]] || echo '#include <locale.h>' >"$prefix/include/xlocale.h"
  # Its programs cannot be moved, which is why each checkout has its own.
  export PG_CONFIG=$prefix/bin/pg_config LU_BUILD_DIR=$LU_ROOT/build/${prefix##*/} LU_INSTALL_IN_PLACE=true
  export LU_LEAVE_OUT=${LEFT_OUT[*]}
elif [[ $package == mysql-server=* ]]; then
  export LU_MYSQLD=$prefix/bin/mysqld
else
  PATH=$prefix/bin:$PATH
fi
exec "$@"
