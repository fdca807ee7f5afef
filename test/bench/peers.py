"""The tools that lu.clone is measured against, with their best flags."""

import functools
import os
import subprocess

from databases import (
    TARGET,
    source_uri,
)
from measuring import remark
from servers import (
    Failure,
    Session,
    shell,
    source_port,
)

JOBS = len(os.sched_getaffinity(0))
PGCOPYDB = os.environ.get("PGCOPYDB", "pgcopydb")
# Each is given if this pgcopydb has it.
PGCOPYDB_FLAGS = ("--split-tables-larger-than=100MB", "--use-copy-binary", f"--restore-jobs={JOBS}")
# pgcopydb 0.18, which copies in binary, took this share of the time of 0.10.
NEW_PGCOPYDB_SHARE = 0.8


def _output(*command: str) -> str:
    try:
        done = subprocess.run(command, capture_output=True, errors="replace", check=False)
    except OSError as error:
        raise Failure(f"cannot run {command[0]}: {error.strerror}") from error
    return done.stdout + done.stderr


@functools.cache
def pgcopydb_flags() -> list[str]:
    usage = _output(PGCOPYDB, "clone", "--help")
    return [flag for flag in PGCOPYDB_FLAGS if flag.partition("=")[0] in usage]


def pgcopydb_share() -> float:
    """How much of pgcopydb's time counts, since the targets are meant against 0.18."""
    return 1 if "--use-copy-binary" in pgcopydb_flags() else NEW_PGCOPYDB_SHARE


def describe_peers() -> None:
    remark("pgcopydb", " ".join([_output(PGCOPYDB, "--version").splitlines()[0], *pgcopydb_flags()]))
    if pgcopydb_share() < 1:
        remark("", f"It is older than 0.18, so the ratios count {pgcopydb_share():.0%} of its time.")
    remark("pg_restore", _output("pg_restore", "--version").strip())


def with_pgcopydb(database: str, _schema: str, folder: str) -> None:
    shell(
        'XDG_DATA_HOME=$1 "${@:2}"',
        folder,
        PGCOPYDB,
        "clone",
        f"--source={source_uri(database)}",
        f"--target=postgres:///{TARGET}?host={os.environ['PGHOST']}&port={os.environ['PGPORT']}",
        f"--dir={folder}/work",
        f"--table-jobs={JOBS}",
        f"--index-jobs={JOBS}",
        "--no-owner",
        "--no-acl",
        *pgcopydb_flags(),
    )


def with_pg_restore(database: str, schema: str, folder: str) -> None:
    """Like pgcopydb, it waits for no commit, and analyzes neither the catalogs nor a partitioned table as a whole."""
    tables = Session(database, source_port()).run(f"""
        SELECT string_agg(format('--table={schema}.%I', relname), ' ' ORDER BY relpages DESC)
        FROM pg_class WHERE relkind = 'r' AND relnamespace = '{schema}'::regnamespace""")
    shell(
        """export PGOPTIONS='-c synchronous_commit=off'
           pg_dump -Fd -Z0 -j "$4" --no-sync -f "$3/dump" "$1"
           pg_restore -j "$4" --no-owner --no-privileges -d "$2" "$3/dump"
           vacuumdb --analyze-only --quiet -j "$4" -d "$2" "${@:5}" """,
        source_uri(database),
        TARGET,
        folder,
        str(JOBS),
        *tables.split(),
    )
