#!/usr/bin/env bash
# Runs the benchmark on a throwaway source server and a throwaway target server. See docs/benchmark.md.
#
#   test/bench/run.sh [SECTION...]     single, first_call, distant, batch, refresh, large, scale, memory, parallel, wide,
#                                      masking, get, shapes, mysql, planning, unload, compare, follow, cancel, jobs, tasks,
#                                      entities, rails or cluster; by default all of these. load_scale runs only when named.
#   test/bench/run.sh start            load servers that stay up; runs then rebuild, reinstall and use these
#   test/bench/run.sh exec COMMAND...  run COMMAND against their target, as in "exec psql lu"
#   test/bench/run.sh install          only rebuild and reinstall
#   test/bench/run.sh stop             stop and remove them
#
# BENCH_SCALE=0.1 loads and runs a tenth of the work. docs/benchmark.md has the other variables.

# shellcheck source=test/cluster.sh
source "$(dirname "$0")/../cluster.sh"
BENCH=$LU_ROOT/test/bench
TARGET_PORT=5432

start_servers() {
  local settings source_port customers
  customers=$(awk -v scale="${BENCH_SCALE:-1}" 'BEGIN { printf "%d", 30000 * scale }')
  ((customers >= 300)) || die "BENCH_SCALE must be a number, 0.01 or more"
  mapfile -t settings <"$BENCH/server.conf"
  echo "Building, and loading $customers customers into the source."
  cluster_create
  gcc -D_GNU_SOURCE -O2 -pthread -o "$LU_CLUSTER/delay_proxy" "$BENCH/delay_proxy.c"

  source_port=$(cd "$BENCH" && python3 -Bc 'import servers; print(servers.free_port())')
  echo "$source_port" >"$LU_CLUSTER/source_port"
  # Any user of this machine can reach the port, so only a role that reads and one for a scratch database need no password.
  printf '%s\n' 'local all all trust' 'host all reader 127.0.0.1/32 trust' 'host qa tester 127.0.0.1/32 trust' \
    'host all follower 127.0.0.1/32 scram-sha-256' >"$LU_CLUSTER/source_hba.conf"
  give_to_server_user "$LU_CLUSTER/source_hba.conf"
  cluster_start source "$source_port" 'fsync = on' "${settings[@]}" \
    'wal_level = logical' "listen_addresses = '127.0.0.1'" "hba_file = '$LU_CLUSTER/source_hba.conf'"
  psql -Xq -v ON_ERROR_STOP=1 -v customers="$customers" -c 'CREATE ROLE reader LOGIN' \
    -f "$BENCH/crm_schema.sql" -f "$BENCH/crm_data.sql" \
    -c 'GRANT USAGE ON SCHEMA crm TO reader; GRANT SELECT ON ALL TABLES IN SCHEMA crm TO reader' \
    -c "CREATE DATABASE crm_$customers TEMPLATE postgres STRATEGY file_copy" \
    -f "$BENCH/wide_schema.sql" -f "$BENCH/wide_data.sql" \
    -c 'GRANT USAGE ON SCHEMA wide TO reader; GRANT SELECT ON ALL TABLES IN SCHEMA wide TO reader' -c CHECKPOINT
  cluster_start target $TARGET_PORT 'fsync = on' "${settings[@]}"
}

measure() {
  LU_LIBPQ=$("$PG_CONFIG" --libdir)/libpq.so.5 python3 -B "$BENCH/bench.py" "$@"
}

case ${1:-} in
  start | exec | install | stop) kept_server_command bench $TARGET_PORT start_servers "$@" ;;
  *)
    measure --check "$@"
    if cluster_is_kept bench; then
      cluster_resume bench
      cluster_install
      cluster_connect $TARGET_PORT
    else
      start_servers
    fi
    measure "$@"
    ;;
esac
