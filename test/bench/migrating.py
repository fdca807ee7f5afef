"""The section that migrates the benchmark schema from MariaDB, beside pgloader."""

import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from databases import TARGET, check_loaded, crm_source, empty_target
from loading import watched
from measuring import medians, remark, report, rounds, source_customers
from peers import JOBS
from servers import HERE, LOOPBACK, Failure, Session, free_port, shell, source_port

TYPES = {
    "boolean": "tinyint(1)",
    "uuid": "char(36) CHARACTER SET ascii",
    "jsonb": "json",
    "timestamp with time zone": "timestamp(6)",
}
EXPORTS = {"boolean": "{}::int", "timestamp with time zone": "{} AT TIME ZONE 'UTC'"}
# The faster of these counts.
PGLOADER_SETTINGS = (
    f"workers = {4 * JOBS}, concurrency = 1, single reader per thread",
    f"workers = {4 * JOBS}, concurrency = {JOBS}, multiple readers per thread, rows per range = 50000",
)


def copy_to_mariadb(client: list[str], folder: str) -> None:
    """Gives MariaDB the tables, rows, indexes and foreign keys that the PostgreSQL source has."""
    database = crm_source(source_customers())
    original = Session(database, source_port())

    def lines(value: str, rest: str) -> list[str]:
        return original.run(f"SELECT array_to_string(ARRAY(SELECT {value} {rest}), E'\\n')").splitlines()

    script = ["CREATE DATABASE crm", "USE crm", "SET foreign_key_checks = 0"]
    for table in lines("tablename", "FROM pg_tables WHERE schemaname = 'crm'"):
        definitions, values = [], []
        for column in lines(
            "concat_ws('|', attname, format_type(atttypid, atttypmod), CASE WHEN attnotnull THEN 'NOT' ELSE '' END)",
            f"FROM pg_attribute WHERE attrelid = 'crm.{table}'::regclass AND attnum > 0 ORDER BY attnum",
        ):
            name, kind, refuses = column.split("|")
            definitions.append(f"`{name}` {TYPES.get(kind, kind)} {refuses} NULL")
            values.append(EXPORTS.get(kind, "{}").format(name))
        # InnoDB indexes each foreign key, and those are the schema's other indexes.
        definitions += lines(
            "pg_get_constraintdef(oid)", f"FROM pg_constraint WHERE conrelid = 'crm.{table}'::regclass"
        )
        export = f"COPY (SELECT {', '.join(values)} FROM crm.{table} ORDER BY 1) TO STDOUT"
        shell('psql -Xq -p "$1" -d "$2" -c "$3" >"$4"', str(source_port()), database, export, f"{folder}/{table}")
        script += [
            f"CREATE TABLE {table} ({', '.join(definitions)})",
            f"LOAD DATA LOCAL INFILE '{folder}/{table}' INTO TABLE {table} CHARACTER SET utf8mb4",
            f"ANALYZE TABLE {table}",
        ]
    script += ["CREATE USER reader IDENTIFIED BY 'secret'", "GRANT SELECT, REFERENCES ON crm.* TO reader"]
    shell('"$@"', *client, "--local-infile", f"--execute={';'.join(script)}")


@contextmanager
def mariadb() -> Iterator[str]:
    """Yields the address of the database crm on a throwaway server, which holds it in memory."""
    path = f"{os.environ['PATH']}:/usr/sbin"
    if missing := [name for name in ("mariadbd", "pgloader") if not shutil.which(name, path=path)]:
        raise Failure(f"cannot find {missing[0]}")
    with tempfile.TemporaryDirectory() as folder:
        port = free_port()
        common = [
            "--no-defaults",
            f"--datadir={folder}/data",
            "--skip-name-resolve",
            *(["--user=root"] * (not os.geteuid())),
        ]
        shell('mariadb-install-db "$@"', *common, "--auth-root-authentication-method=normal", "--skip-test-db")
        Path(folder, "accounts.sql").write_text("DROP USER IF EXISTS root@'127.0.0.1', root@'::1';\n")
        command = [
            str(shutil.which("mariadbd", path=path)),
            *common,
            f"--socket={folder}/socket",
            f"--bind-address={LOOPBACK}",
            f"--port={port}",
            f"--init-file={folder}/accounts.sql",
            f"--log-error={folder}/log",
            "--character-set-server=utf8mb4",
            "--default-time-zone=+00:00",
            "--innodb-buffer-pool-size=2G",
            "--innodb-log-file-size=2G",
        ]
        client = ["mariadb", "--no-defaults", "--user=root", f"--socket={folder}/socket"]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as server:
            try:
                while subprocess.run([*client, "--execute=SELECT 1"], capture_output=True, check=False).returncode:
                    if server.poll() is not None:
                        raise Failure(f"MariaDB did not start: {Path(folder, 'log').read_text()[-2000:]}")
                    time.sleep(0.1)
                copy_to_mariadb(client, folder)
                yield f"mysql://reader:secret@{LOOPBACK}:{port}/crm"
            finally:
                server.kill()


def with_pgloader(address: str, settings: str) -> Callable[[int], float]:
    """It makes jsonb of the same columns as lu.clone does, waits for no commit, and leaves ANALYZE to vacuumdb."""
    role = Session("postgres").run("SELECT current_user")
    command = (
        (HERE / "pgloader.load")
        .read_text()
        .format(
            source=address,
            target=f"postgresql://{role}@unix:{os.environ['PGHOST']}:{os.environ['PGPORT']}/{TARGET}",
            settings=settings,
        )
    )

    def run(_round: int) -> float:
        empty_target()
        tables = Session("postgres", source_port()).run(
            "SELECT string_agg('--table=crm.' || tablename, ' ') FROM pg_tables WHERE schemaname = 'crm'"
        )
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "crm.load").write_text(command)
            started = time.perf_counter()
            shell(
                'pgloader --root-dir "$1" "$1/crm.load" >&2; vacuumdb --analyze-only --quiet -j "$2" -d "${@:3}"',
                folder,
                str(JOBS),
                TARGET,
                *tables.split(),
            )
            seconds = time.perf_counter() - started
        check_loaded(crm_source(source_customers()), checksum=False)
        return seconds

    return run


def mysql() -> None:
    print(
        f"The benchmark schema from MariaDB, from an empty database to indexed and analyzed tables, {rounds(2)} rounds"
    )
    with mariadb() as address:
        setup = f"CREATE EXTENSION lu_population; SELECT lu.add_source('legacy', '{address}')"
        clone = "SELECT * FROM lu.clone('legacy')"

        def with_clone(_round: int) -> float:
            empty_target()
            started = time.perf_counter()
            session = Session(TARGET)
            session.run(setup)
            session.run(clone)
            seconds = time.perf_counter() - started
            check_loaded(crm_source(source_customers()))
            return seconds

        peers = [with_pgloader(address, settings) for settings in PGLOADER_SETTINGS]
        ours, *theirs = medians([with_clone, *peers], range(rounds(2)))
        ratio = min(theirs) / ours
        report(
            "lu.clone",
            f"{ours:.2f} s against pgloader's {min(theirs):.2f} s: {ratio:.2f} times",
            "at least 3",
            ratio >= 3,
        )
        for settings, seconds in zip(PGLOADER_SETTINGS, theirs, strict=True):
            remark("  pgloader", f"{seconds:.2f} s with {settings}")
        empty_target()
        Session(TARGET).run(setup)
        _, backend, worker = watched(clone)
        figures = f"the backend {backend:.0f} MB, the largest worker {worker:.0f} MB"
        report("peak memory", figures, "under 256 MB", max(backend, worker) < 256)
