#!/usr/bin/env bash
# Runs a command, such as "test/run.sh regress", with a PostgreSQL that checks its assertions and the extension's.
#
#   test/asserts.sh COMMAND...
#
# On first use it builds the major version that PG_CONFIG names from Debian's source package. All checkouts share that
# build, since each installs the extension into a private copy.

# shellcheck source=test/cluster.sh
source "$(dirname "$0")/cluster.sh"

(($#)) || usage
[[ ! -v LU_INSTALL_IN_PLACE ]] || die "this works with the system's PostgreSQL only"

OPTIONS=(--enable-cassert --enable-debug --enable-tap-tests --with-icu --with-libxml --with-openssl --without-readline
  CFLAGS=-Og)
# These are not part of PostgreSQL. Assertions leave the server's ABI as it is, so Debian's builds load.
OTHER_EXTENSIONS=(mysql_fdw pg_cron plproxy)

# Unpacks the source into ./source. apt gets the machine's own repositories as deb-src entries, and lists of its own.
fetch_source() {
  local list parts file
  eval "$(apt-config shell list Dir::Etc::SourceList/f parts Dir::Etc::SourceParts/d)"
  mkdir -p apt/{sources,lists/partial,cache} source
  for file in "$list" "$parts"/*.{list,sources}; do
    [[ -f $file ]] || continue
    sed -E '/^\s*deb-src\s/d; s/^\s*deb\s/deb-src /; s/^Types:.*/Types: deb-src/' "$file" >"apt/sources/${file##*/}"
  done
  local apt=(apt-get -q -o Dir::Etc::SourceList=/dev/null -o "Dir::Etc::SourceParts=$PWD/apt/sources"
    -o "Dir::State::Lists=$PWD/apt/lists" -o "Dir::Cache=$PWD/apt/cache")
  "${apt[@]}" update
  "${apt[@]}" source --download-only --only-source "postgresql-$major"
  # Debian's patches tie the installation to the system's folders, so they are left out.
  tar -xf postgresql-*.orig.tar.* -C source --strip-components=1
}

build_postgresql() (
  # PostgreSQL's makefiles generate their headers only when they are the outermost make.
  unset MAKEFLAGS MAKELEVEL CXX
  rm -rf "$prefix" "$prefix.build"
  mkdir "$prefix.build"
  cd "$prefix.build"
  fetch_source
  cd source
  ./configure --prefix="$prefix" "${OPTIONS[@]}"
  make -s -j "${JOBS:-1}" world-bin
  make -s install-world-bin
  rm -rf "$prefix.build"
  touch "$prefix/complete"
)

link_other_extensions() {
  local name option file
  for name in "${OTHER_EXTENSIONS[@]}"; do
    for option in --pkglibdir --sharedir; do
      for file in "$("$PG_CONFIG" $option)"/{,extension/}"$name"[.-]*; do
        [[ -f $file ]] || continue
        ln -sf "$file" "$("$prefix/bin/pg_config" $option)${file#"$("$PG_CONFIG" $option)"}"
      done
    done
  done
}

major=$(postgresql_major)
umask 022
cache=$(cache_folder)
prefix=$cache/postgresql-$major-asserts-$(cksum <<<"$("$PG_CONFIG" --version) ${OPTIONS[*]}" | cut -d' ' -f1)
{
  flock 9
  if [[ ! -f $prefix/complete ]]; then
    command -v apt-get >/dev/null || die "without apt, build PostgreSQL with --enable-cassert yourself and set PG_CONFIG"
    echo "Building PostgreSQL $major with assertions into $prefix. The output is in $prefix.log."
    trap 'tail -n 20 "$prefix.log" >&2' EXIT
    build_postgresql >"$prefix.log" 2>&1
    trap - EXIT
  fi
  link_other_extensions
} 9>"$prefix.lock"

export PG_CONFIG=$prefix/bin/pg_config LU_BUILD_DIR=${LU_BUILD_DIR:-$LU_ROOT/build}/asserts
exec "$@"
