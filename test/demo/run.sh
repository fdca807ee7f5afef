#!/usr/bin/env bash
# Shows a clone, a sync and a mirror on a throwaway server.
#
#   test/demo/run.sh [--psql]   with --psql, stay in psql afterwards

# shellcheck source=test/cluster.sh
source "$(dirname "$0")/../cluster.sh"
cd "$LU_ROOT/test/demo"

[[ $* == '' || $* == --psql ]] || usage

echo "Building, and starting a throwaway PostgreSQL."
start_main_server

run_sql() { psql -Xq -v ON_ERROR_STOP=1 -P pager=off "$@"; }

run_sql -c 'CREATE DATABASE prod' -c 'CREATE DATABASE whole' -c 'CREATE DATABASE dev'
run_sql -d prod -f shop.sql
echo
run_sql -d whole --echo-all -v uri="postgresql://postgres@/prod?host=$PGHOST&port=$PGPORT" -f demo.sql

if (($#)); then
  printf '\n%s\n' "You are in dev. Try SELECT * FROM lu.sync('customer', 7); or \\c prod. \\q removes the server."
  psql -d dev
else
  printf '\n%s\n' 'Removing the server. "make demo PSQL=1" stays in psql instead.'
fi
