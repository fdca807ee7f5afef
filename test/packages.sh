#!/usr/bin/env bash
# Installs the Debian packages that a job needs and this machine lacks, after naming them.
#
#   test/packages.sh demo|demo-cluster|bench|deb|test|every-test|asserts|lint|ci
#
# With PG_CONFIG set, PostgreSQL itself is left to you. So is everything on a system without apt.

# shellcheck source=test/cluster.sh
source "$(dirname "$0")/cluster.sh"

BUILD=(g++ libdeflate-dev libssl-dev make zlib1g-dev)
TEST=("${BUILD[@]}" cmake libgtest-dev libgmock-dev libipc-run-perl libmariadb-dev mariadb-server openssl python3)
# What some tests would be skipped without, beside the extensions below.
EVERY_TEST=("${TEST[@]}" graphviz locales pgbouncer)
BUILD_POSTGRESQL=(bison bzip2 flex libicu-dev libxml2-dev pkg-config)
LINT=("${BUILD[@]}" clang-format clang-tidy git libgtest-dev libgmock-dev libmariadb-dev mypy shellcheck)
NO_CLUSTER_SETTING=/etc/postgresql-common/createcluster.d/lu_population.conf

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

update_package_lists() {
  [[ -v lists_updated ]] || as_root apt-get update -qq
  lists_updated=true
}

# Sets `major` to the version that pg_config builds for, or else to the one that Debian ships.
find_postgresql_version() {
  if [[ -f $("$PG_CONFIG" --pgxs 2>/dev/null) ]]; then
    major=$(postgresql_major)
  else
    echo "PostgreSQL's development files are missing. Updating the package lists to find them."
    update_package_lists
    major=$(LC_ALL=C apt-cache depends postgresql | sed -n 's/^ *Depends: postgresql-\([0-9]*\)$/\1/p')
  fi
}

# Debian puts these in four packages, and a machine may have any of them without the others.
has_postgresql() {
  [[ $PG_CONFIG != pg_config ]] ||
    [[ -f $(pg_config --pgxs 2>/dev/null) && -x $(pg_config --bindir)/postgres &&
    -f $(pg_config --includedir-server)/postgres.h && -f $(pg_config --includedir)/libpq-fe.h ]]
}

install_missing() {
  local package missing=()
  for package in $(printf '%s\n' "$@" | sort -u); do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  echo "Installing with apt-get, with what they depend on: ${missing[*]}"
  update_package_lists
  # Debian's server package would otherwise create and start a cluster.
  trap 'as_root rm -f "$NO_CLUSTER_SETTING"' EXIT
  as_root mkdir -p "${NO_CLUSTER_SETTING%/*}"
  echo 'create_main_cluster = false' | as_root tee "$NO_CLUSTER_SETTING" >/dev/null
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

case ${1:-} in
  demo | demo-cluster) packages=("${BUILD[@]}") ;;
  bench) packages=("${BUILD[@]}" libmariadb-dev mariadb-server pgcopydb pgloader python3) ;;
  deb) packages=("${BUILD[@]}" build-essential debhelper git libmariadb-dev unzip) ;;
  test) packages=("${TEST[@]}") ;;
  every-test) packages=("${EVERY_TEST[@]}") ;;
  asserts) packages=("${EVERY_TEST[@]}" "${BUILD_POSTGRESQL[@]}") ;;
  lint) packages=("${LINT[@]}") ;;
  ci) packages=("${EVERY_TEST[@]}" "${LINT[@]}" clang) ;;
  *) usage ;;
esac
command -v apt-get >/dev/null || exit 0

case $1 in
  every-test | asserts | ci) extensions=(mysql-fdw plproxy cron) ;;
  demo-cluster | bench) extensions=(plproxy) ;;
  *) extensions=() ;;
esac
if ! has_postgresql || [[ ${#extensions[@]} != 0 && $PG_CONFIG == pg_config ]]; then
  find_postgresql_version
  packages+=("postgresql-$major" "postgresql-server-dev-$major" libpq-dev "${extensions[@]/#/postgresql-$major-}")
fi
install_missing "${packages[@]}"
