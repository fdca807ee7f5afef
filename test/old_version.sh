#!/usr/bin/env bash
# Builds version 0.1.0 from git, and adds it to the private installation in LU_CLUSTER, for test/t/old_version.pl.
#
# Other tests use that installation at the same time, so nothing in it is replaced. The old script goes in as the
# version "old", whose functions find their library through dynamic_library_path. Without the commit, nothing is added.

# shellcheck source=test/cluster.sh
source "$(dirname "$0")/cluster.sh"
cd "$LU_ROOT"

COMMIT=2f4dc90
build=build/$COMMIT-$("$PG_CONFIG" | cksum | cut -d' ' -f1)

if [[ ! -f $build/Makefile ]]; then
  git cat-file -e "$COMMIT^{commit}" 2>/dev/null || exit 0
  mkdir -p "$build"
  git archive "$COMMIT" lu_population.control src | tar -x -C "$build"
  git archive "$COMMIT" Makefile | tar -x -C "$build"
fi
LU_CXXFLAGS='-O0 -g0' MAKEFLAGS='' make -s -j "${JOBS:-1}" -C "$build" PG_CONFIG="$PG_CONFIG" \
  ${CC:+"CC=$CC"} ${CXX:+"CXX=$CXX"}

umask 022
extensions=$(private_dir --sharedir)/extension
install -m 644 "$build/lu_population--0.1.0.sql" "$extensions/lu_population--old.sql"
echo "module_pathname = 'lu_population'" >"$extensions/lu_population--old.control"
install -D -t "$LU_CLUSTER/old_version" "$build/lu_population.so"
