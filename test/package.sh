#!/usr/bin/env bash
# Builds the last commit as a user would, installs it into a private copy of PostgreSQL, and runs a sync and lu_copy.
#
#   test/package.sh dist   the PGXN archive, which must hold what a clone holds, built without MariaDB Connector/C
#   test/package.sh deb    the Debian package

# shellcheck source=test/cluster.sh
source "$(dirname "$0")/cluster.sh"

install_dist() {
  local unpacked="$LU_CLUSTER/any where"
  make -s -C "$clone" dist
  unzip -q "$clone/lu_population-$version.zip" -d "$unpacked"
  diff -r -x .git -x '*.zip' "$clone" "$unpacked/lu_population-$version"
  export MARIADB_CONFIG=false
  make -s -j "${JOBS:-1}" -C "$unpacked/lu_population-$version" PG_CONFIG="$PG_CONFIG"
  make -s -C "$unpacked/lu_population-$version" install PG_CONFIG="$PG_CONFIG" DESTDIR="$(private_root)"
  rm -rf "$unpacked"
}

# dpkg gets a copy of its database and runs no triggers, so it checks the dependencies and leaves no trace on the system.
install_deb() {
  local major
  major=$(postgresql_major)
  make -s -C "$clone" deb >"$LU_CLUSTER/deb.log" 2>&1 || die "make deb failed: $(cat "$LU_CLUSTER/deb.log")"
  mkdir -p "$LU_CLUSTER/dpkg/updates"
  cp -R /var/lib/dpkg/{status,info} "$LU_CLUSTER/dpkg"
  PATH=$PATH:/usr/sbin:/sbin dpkg --instdir="$(private_root)" --admindir="$LU_CLUSTER/dpkg" \
    --log="$LU_CLUSTER/dpkg.log" --force-not-root --no-triggers \
    --install "$clone/postgresql-$major-lu-population_${version}_"*.deb
}

# Takes the place of the build from the checkout.
cluster_install() {
  local clone=$LU_CLUSTER/clone
  git clone -q "file://$LU_ROOT" "$clone"
  MAKEFLAGS='' "install_$kind"
  rm -rf "$clone"
}

kind=${1:-}
[[ $kind == dist || $kind == deb ]] || usage
[[ ! -v LU_INSTALL_IN_PLACE ]] || die "this needs a PostgreSQL that can be copied"
version=$(sed -n "s/^default_version = '\(.*\)'/\1/p" "$LU_ROOT/lu_population.control")
start_main_server
createdb prod
psql -Xq -v ON_ERROR_STOP=1 -f "$LU_ROOT/test/demo/shop.sql" prod
pg_dump --schema-only prod | psql -Xq -v ON_ERROR_STOP=1 >/dev/null
orders=$(psql -XqAt -v ON_ERROR_STOP=1 -v host="$PGHOST" <<'SQL'
CREATE EXTENSION lu_population;
CREATE EXTENSION postgres_fdw;
CREATE SERVER prod FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host :'host', dbname 'prod');
CREATE USER MAPPING FOR CURRENT_USER SERVER prod OPTIONS (user 'postgres');
SET lu.max_parallel_sync_same_order = 2;
DO $$ BEGIN PERFORM lu.create_unit('customer', 'customer', 'prod'); PERFORM lu.sync('customer', 42); END $$;
SELECT count(*) FROM orders;
SQL
)
((orders == 3)) || die "the sync copied $orders orders instead of 3"
declare -A answer_without_mysql=([dist]='built without libmariadb-dev' [deb]='could not connect to server')
answer=$(psql -Xc "SELECT lu.add_source('maria', 'mysql://reader@/shop?socket=$LU_CLUSTER/absent')" 2>&1) || true
[[ $answer == *"${answer_without_mysql[$kind]}"* ]] || die "a MySQL source gave: $answer"
command=$(private_dir --bindir)/lu_copy
if [[ $kind == deb ]]; then command=$(private_root)/usr/bin/lu_copy; fi
"$command" --source prod --unmasked --output "$LU_CLUSTER/prod.sql" 2>"$LU_CLUSTER/out" || die "$(cat "$LU_CLUSTER/out")"
grep -q '^COPY public.orders ' "$LU_CLUSTER/prod.sql" || die "lu_copy's dump has no orders"
echo "ok    package/$kind"
