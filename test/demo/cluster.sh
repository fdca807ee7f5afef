#!/usr/bin/env bash
# Shows a router and two nodes, each a throwaway server, that share out the customers of a fourth.
#
#   test/demo/cluster.sh [--psql]   with --psql, stay in psql on the router afterwards

# shellcheck source=test/cluster.sh
source "$(dirname "$0")/../cluster.sh"
cd "$LU_ROOT/test/demo"

[[ $* == '' || $* == --psql ]] || usage
[[ -f $("$PG_CONFIG" --sharedir)/extension/plproxy.control ]] || die "PL/Proxy is not installed"

run_sql() { psql -Xq -v ON_ERROR_STOP=1 -P pager=off -v host="$PGHOST" "$@"; }
control_node_1() { (cd "$LU_CLUSTER" && as_server_user pg_ctl "$1" -s -D node1 -l node1.log); }

echo "Building, and starting a source, two nodes and a router."
cluster_create
cluster_start source 5431
run_sql -f shop.sql
for server in node0:5440 node1:5441 router:5432; do
  cluster_start "${server%:*}" "${server#*:}"
  run_sql -o /dev/null -v source="host=$PGHOST port=5431 dbname=postgres user=postgres" <<'SQL'
CREATE EXTENSION lu_population;
SELECT lu.add_source('prod', :'source');
SQL
done
run_sql -o /dev/null -c "SELECT * FROM lu.clone('prod', rows => false)"

echo
run_sql --echo-all -v node0="host=$PGHOST port=5440 dbname=postgres" -v node1="host=$PGHOST port=5441 dbname=postgres" \
  -f cluster.sql

sync_all="SELECT node, instances, unchanged, sqlstate FROM lu.cluster_sync('shop', 'customer', lu.source_ids('customer'))"
echo '-- 7. Node 1 stops. Node 0 still does its share.'
control_node_1 stop
run_sql --echo-all -c "$sync_all"
echo '-- 8. Node 1 is back, and the same call completes.'
control_node_1 start
run_sql --echo-all -c "$sync_all"

if (($#)); then
  printf '\n%s\n' "You are on the router. \\q removes the servers."
  psql
else
  printf '\n%s\n' 'Removing the servers. "make demo-cluster PSQL=1" stays in psql instead.'
fi
