#!/usr/bin/env bash
# Throwaway PostgreSQL servers that run this checkout's build.
#
#   test/cluster.sh run COMMAND...   run COMMAND with a new server in PGHOST, PGPORT and PGUSER, then remove it
#   test/cluster.sh start            start a server that stays up, one per checkout
#   test/cluster.sh exec COMMAND...  run COMMAND against that server, as in "exec psql"
#   test/cluster.sh install          rebuild and reinstall into it; new connections load the new library
#   test/cluster.sh stop             stop and remove it
#
# PG_CONFIG picks the PostgreSQL, CXX the compiler, JOBS how many files compile at once, and LU_BUILD_DIR a folder to
# build in instead of the checkout. The server's log is $LU_CLUSTER/main.log.
#
# Everything lives in a private copy of the installation in a temporary folder, so no existing cluster is touched and
# nothing is written to the system's PostgreSQL. For root, the servers run as "nobody".
# Other scripts source this file and call the cluster_* functions.

set -euo pipefail

LU_ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
PG_CONFIG=${PG_CONFIG:-pg_config}
# Line numbers are enough for backtraces and profiles, and full debug information slows the build by half.
export LU_CXXFLAGS=${LU_CXXFLAGS:--g1}

die() {
  echo "${0##*/}: $*" >&2
  exit 1
}

# Runs a command as the user who owns the servers. That user may be unable to read the checkout.
as_server_user() {
  if ((EUID == 0)); then
    HOME=$LU_CLUSTER USER=nobody LOGNAME=nobody setpriv --reuid=nobody --regid="$(id -g nobody)" --clear-groups "$@"
  else
    "$@"
  fi
}

give_to_server_user() {
  if ((EUID == 0)); then chown -hR nobody: "$@"; fi
}

# Prints the folder for programs that outlive a run. It is not in the home folder, because root's servers run as a user
# who cannot read that.
cache_folder() {
  local cache=/var/tmp/lu_population-$EUID
  (umask 022 && mkdir -p "$cache")
  [[ -O $cache && ! -L $cache ]] || die "$cache belongs to another user"
  echo "$cache"
}

postgresql_major() {
  "$PG_CONFIG" --version | sed -E 's/^PostgreSQL ([0-9]+).*/\1/'
}

# LU_INSTALL_IN_PLACE says that PG_CONFIG's installation is private to this checkout already, and needs no copy.
private_root() {
  [[ -v LU_INSTALL_IN_PLACE ]] || echo "$LU_CLUSTER/install"
}

# Where the private installation has the folder that pg_config names with this option.
private_dir() {
  echo "$(private_root)$("$PG_CONFIG" "$1")"
}

# Where PostgreSQL keeps its test drivers.
pgxs_test_dir() {
  echo "$(dirname "$("$PG_CONFIG" --pgxs)")/../test"
}

# Makes FOLDER the current private installation. A user's own libpq settings could lead to a real server, so they go.
cluster_use() {
  local name
  for name in $(compgen -e PG); do
    [[ $name == PG_* ]] || unset "$name"
  done
  export LU_CLUSTER=$1
  PATH=$(private_dir --bindir):$PATH
}

# Makes a private installation with this checkout's build in it. It is removed when the script ends.
cluster_create() {
  command -v "$PG_CONFIG" >/dev/null || die "$PG_CONFIG not found: run \"make test\" once, or set PG_CONFIG"
  PG_CONFIG=$(command -v "$PG_CONFIG")
  cluster_use "$(mktemp -d -t lu_population.XXXXXX)"
  trap cluster_destroy EXIT
  trap 'exit 130' INT
  trap 'exit 143' TERM HUP PIPE
  if [[ -n $(private_root) ]]; then copy_installation; fi
  give_to_server_user "$LU_CLUSTER"
  cluster_install
}

copy_installation() {
  local option program
  for option in --bindir --sharedir --pkglibdir; do
    (umask 022 && mkdir -p "$(private_dir $option)" && cp -Rsn "$("$PG_CONFIG" $option)/." "$(private_dir $option)")
  done
  # These find the share and lib folders from their own real path.
  for program in postgres initdb pg_ctl; do
    cp -p --remove-destination "$("$PG_CONFIG" --bindir)/$program" "$(private_dir --bindir)"
  done
  if [[ -v LU_PRELOAD ]]; then preload_into_server "$LU_PRELOAD"; fi
  find "$LU_CLUSTER/install" -type l \( -name 'lu_population*' -o -name lu_copy \) -delete
}

# Loads libraries into the server, however it is started, and into no client.
preload_into_server() {
  local server
  server=$(private_dir --bindir)/postgres
  mv "$server" "$server.real"
  # pg_ctl restarts the program that the server names as its own, so that has to be this script.
  # shellcheck disable=SC2016 # the script expands it
  printf '#!/usr/bin/env bash\nLD_PRELOAD="%s $LD_PRELOAD" exec -a "%s" "%s" "$@"\n' "$1" "$server" "$server.real" >"$server"
  chmod +x "$server"
}

cluster_install() {
  local build_dir=${LU_BUILD_DIR:-$LU_ROOT}
  mkdir -p "$build_dir"
  MAKEFLAGS='' make -s -j "${JOBS:-1}" -C "$build_dir" -f "$LU_ROOT/Makefile" install \
    PG_CONFIG="$PG_CONFIG" DESTDIR="$(private_root)" ${CC:+"CC=$CC"}
}

# cluster_start NAME PORT [SETTING...] starts a new server and points libpq's variables at it.
# It trusts every connection, so by default it listens only on a socket in the private folder.
cluster_start() {
  local data=$LU_CLUSTER/$1 port=$2
  shift 2
  (
    cd "$LU_CLUSTER"
    unset PGHOST PGPORT PGUSER PGDATABASE
    as_server_user initdb -D "$data" -U postgres -A trust -E UTF8 --no-locale --no-sync >/dev/null
    printf '%s\n' "listen_addresses = ''" "unix_socket_directories = '$LU_CLUSTER'" "port = $port" 'fsync = off' "$@" \
      >>"$data/postgresql.conf"
    as_server_user pg_ctl start -s -D "$data" -l "$data.log" || die "the server did not start: $(cat "$data.log")"
  )
  cluster_connect "$port"
}

cluster_connect() {
  export PGHOST=$LU_CLUSTER PGPORT=$1 PGUSER=postgres PGDATABASE=postgres
}

# Stops every server in the private folder, and removes it.
cluster_destroy() {
  local pid_file
  trap - EXIT
  while IFS= read -r pid_file; do
    (cd "$LU_CLUSTER" && as_server_user pg_ctl stop -s -m immediate -D "${pid_file%/*}") || true
  done < <(find "$LU_CLUSTER" -name postmaster.pid)
  rm -rf "$LU_CLUSTER"
}

# cluster_keep NAME leaves the servers up when the script ends; cluster_resume NAME finds them again.
cluster_keep() {
  mkdir -p "$LU_ROOT/build"
  ln -sfn "$LU_CLUSTER" "$LU_ROOT/build/$1"
  trap - EXIT
}

cluster_is_kept() {
  [[ -d $LU_ROOT/build/$1 ]]
}

cluster_resume() {
  cluster_is_kept "$1" || die "no server is running: use \"$0 start\""
  cluster_use "$(readlink "$LU_ROOT/build/$1")"
}

# Prints the comment at the top of the running script.
usage() {
  sed -n '2,/^$/s/^# \?//p' "$0" >&2
  exit 2
}

# kept_server_command NAME PORT START_FUNCTION COMMAND [ARGUMENT...] runs start, exec, install or stop.
kept_server_command() {
  local name=$1 port=$2 start=$3
  shift 3
  case ${1:-}:$# in
    start:1)
      if cluster_is_kept "$name"; then die "a server is already running: use \"$0 stop\""; fi
      "$start"
      cluster_keep "$name"
      echo "export PGHOST=$PGHOST PGPORT=$PGPORT PGUSER=$PGUSER"
      ;;
    exec:1) usage ;;
    exec:*)
      cluster_resume "$name"
      cluster_connect "$port"
      exec "${@:2}"
      ;;
    install:1)
      cluster_resume "$name"
      cluster_install
      ;;
    stop:1)
      cluster_resume "$name"
      cluster_destroy
      rm "$LU_ROOT/build/$name"
      ;;
    *) usage ;;
  esac
}

start_main_server() {
  cluster_create
  cluster_start main 5432
}

if [[ ${BASH_SOURCE[0]} == "$0" ]]; then
  if [[ ${1:-} == run ]] && (($# > 1)); then
    start_main_server
    "${@:2}"
  else
    kept_server_command cluster 5432 start_main_server "$@"
  fi
fi
