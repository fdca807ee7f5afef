"""Ways to copy the whole benchmark schema into an empty database, and to watch a load's memory."""

import functools
import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from servers import HERE, LOOPBACK, Failure, Session, new_database, private_megabytes, source, source_port

TARGET = "loaded"


def shell(script: str, *arguments: str) -> None:
    # pgcopydb prints stray bytes, and signals its whole process group when it fails.
    command = ["bash", "-eo", "pipefail", "-c", script, "-", *arguments]
    done = subprocess.run(command, capture_output=True, errors="replace", start_new_session=True, check=False)
    if done.returncode:
        raise Failure(f"{script}\n{done.stderr[-2000:]}")


@functools.cache
def crm_source(customers: int) -> str:
    """The name of a database on the source server that holds nothing but the schema crm."""
    name = f"crm_{customers}"
    if not source().run(f"SELECT 1 FROM pg_database WHERE datname = '{name}'"):
        source().run("DROP DATABASE IF EXISTS unfinished")
        source().run("CREATE DATABASE unfinished")
        shell(
            """psql -Xq -v ON_ERROR_STOP=1 -p "$1" -d unfinished -v customers="$2" \\
                   -f "$3/crm_schema.sql" -f "$3/crm_data.sql" -c CHECKPOINT \\
                   -c 'GRANT USAGE ON SCHEMA crm TO reader; GRANT SELECT ON ALL TABLES IN SCHEMA crm TO reader'""",
            str(source_port()),
            str(customers),
            str(HERE),
        )
        source().run(f"ALTER DATABASE unfinished RENAME TO {name}")
    return name


def source_uri(database: str) -> str:
    return f"postgres://reader@{LOOPBACK}:{source_port()}/{database}"


def prepare_lu(database: str) -> None:
    shell(
        """pg_dump --schema-only --no-owner --no-privileges "$1" |
               psql -Xq -v ON_ERROR_STOP=1 -d "$2" -v host="$3" -v port="$4" -v dbname="$5" \
                   -f "$6/lu_setup.sql" -f -""",
        source_uri(database),
        TARGET,
        LOOPBACK,
        str(source_port()),
        database,
        str(HERE),
    )


def with_lu(database: str, _folder: str) -> None:
    prepare_lu(database)
    Session(TARGET).run("SELECT * FROM lu.load('prod', 'crm')")


def with_pgcopydb(database: str, folder: str) -> None:
    shell(
        """XDG_DATA_HOME=$3 pgcopydb clone --source "$1" --target "$2" --dir "$3/work" \\
               --table-jobs 2 --index-jobs 2 --no-owner --no-acl""",
        source_uri(database),
        f"postgres:///{TARGET}?host={os.environ['PGHOST']}&port={os.environ['PGPORT']}",
        folder,
    )


def with_pg_dump(database: str, folder: str) -> None:
    shell(
        """pg_dump -Fd -Z0 -j2 --no-sync -f "$3/dump" "$1"
           pg_restore -j2 --no-owner --no-privileges -d "$2" "$3/dump" """,
        source_uri(database),
        TARGET,
        folder,
    )
    session = Session(TARGET)
    session.run(session.run("SELECT 'ANALYZE ' || string_agg(relid::regclass::text, ', ') FROM pg_stat_user_tables"))


def empty_target() -> None:
    admin = Session("postgres")
    admin.run(f"DROP DATABASE IF EXISTS {TARGET} (FORCE)")
    admin.run(f"CREATE DATABASE {TARGET}")
    admin.run("CHECKPOINT")


def seconds_to_copy(method: Callable[[str, str], None], database: str) -> float:
    empty_target()
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        method(database, folder)
        return time.perf_counter() - started


def among_tables(count: int) -> Session:
    """A new target that, like its source, has the empty tables t0, t1 and so on. Most reference the one before."""
    name = f"tables_{count}"
    source().run(f"DROP DATABASE IF EXISTS {name} (FORCE)")
    source().run(f"CREATE DATABASE {name}")
    target = new_database(name, source_port(), "lu_setup.sql")
    target.run(f"ALTER SERVER prod OPTIONS (SET dbname '{name}')")
    for session in Session(name, source_port()), target:
        session.run("SET synchronous_commit = off")
        for number in range(count):
            key = f"REFERENCES t{number - 1}" if number % 10 else ""
            session.run(f"CREATE TABLE t{number} (id int PRIMARY KEY, parent int {key})")
        session.run("GRANT SELECT ON t0, t1, t2 TO PUBLIC; ANALYZE pg_class, pg_attribute, pg_index, pg_constraint")
    return target


def readiness(session: Session) -> str:
    """How many valid indexes, validated foreign keys and analyzed tables the schema has."""
    return session.run("""
        SELECT ROW((SELECT count(*) FROM pg_index JOIN pg_class c ON c.oid = indrelid
                    WHERE indisvalid AND relnamespace = 'crm'::regnamespace),
                   (SELECT count(*) FROM pg_constraint
                    WHERE contype = 'f' AND convalidated AND connamespace = 'crm'::regnamespace),
                   (SELECT count(DISTINCT tablename) FROM pg_stats WHERE schemaname = 'crm'))""")


def watch_load(when_not_empty: str) -> tuple[float, float, float]:
    """Runs a load. Returns its seconds, and the peak megabytes of its backend and of its largest worker."""
    session, watcher = Session(TARGET), Session(TARGET)
    session.run("SET maintenance_work_mem = '64MB'")  # index builds take what it gives them
    workers = """SELECT string_agg(pid::text, ' ') FROM pg_stat_activity
                 WHERE backend_type IN ('lu_population worker', 'parallel worker')"""
    backend_peak = worker_peak = 0.0
    with ThreadPoolExecutor() as pool:
        call = pool.submit(session.time, f"SELECT * FROM lu.load('prod', 'crm', when_not_empty => '{when_not_empty}')")
        while not call.done():
            backend_peak = max(backend_peak, session.private_megabytes())
            for pid in watcher.run(workers).split():
                with suppress(FileNotFoundError, ProcessLookupError):
                    worker_peak = max(worker_peak, private_megabytes(int(pid)))
            time.sleep(0.02)
        return call.result() / 1000, backend_peak, worker_peak
