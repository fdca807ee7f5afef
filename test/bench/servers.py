"""Connections to the servers that run.sh started, what their processes use, and the delay proxy."""

import ctypes
import functools
import os
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).parent
LOOPBACK = "127.0.0.1"


class Failure(Exception):
    """A statement failed, or left the wrong rows."""


@functools.cache
def libpq() -> ctypes.CDLL:
    """Called directly, libpq adds microseconds to a statement, and needs no Python package."""
    library = ctypes.CDLL(os.environ["LU_LIBPQ"])
    library.PQconnectdb.restype = library.PQexec.restype = ctypes.c_void_p
    library.PQerrorMessage.restype = library.PQgetvalue.restype = ctypes.c_char_p
    return library


class Session:
    """A connection in autocommit mode, so the time of a statement includes its commit."""

    def __init__(self, database: str, port: int | None = None) -> None:
        conninfo = f"dbname={database} port={port or os.environ['PGPORT']} options=--client_min_messages=warning"
        self._connection = ctypes.c_void_p(libpq().PQconnectdb(conninfo.encode()))
        self.pid = int(self.run("SELECT pg_backend_pid()"))

    def __del__(self) -> None:
        libpq().PQfinish(self._connection)

    def run(self, sql: str) -> str:
        """Returns the first value of the result, if it has one."""
        return self._execute(sql)[0]

    def time(self, sql: str) -> float:
        """Returns milliseconds."""
        return self._execute(sql)[1]

    def _execute(self, sql: str) -> tuple[str, float]:
        pq, text = libpq(), sql.encode()
        started = time.perf_counter()
        result = ctypes.c_void_p(pq.PQexec(self._connection, text))
        milliseconds = 1000 * (time.perf_counter() - started)
        value: bytes = pq.PQgetvalue(result, 0, 0) if pq.PQntuples(result) else b""
        pq.PQclear(result)
        if error := pq.PQerrorMessage(self._connection):
            raise Failure(f"{sql[:200]}\n{error.decode().strip()}")
        return value.decode(), milliseconds

    def private_megabytes(self) -> float:
        return private_megabytes(self.pid)


def private_megabytes(pid: int) -> float:
    """A process's own memory, without shared buffers and mapped files."""
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return sum(int(line.split()[1]) for line in lines if line.startswith(("RssAnon:", "VmSwap:"))) / 1024


def cpu_seconds(pid: int, *, of_ended_children: bool = False) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[13:15] if of_ended_children else fields[11:13])) / os.sysconf("SC_CLK_TCK")


def server_cpu_seconds(name: str) -> float:
    """A process that ends meanwhile moves its time to the postmaster, so the count then starts again."""
    postmaster = int(Path(os.environ["LU_CLUSTER"], name, "postmaster.pid").read_text().split()[0])

    def children() -> list[int]:
        return [int(pid) for pid in Path(f"/proc/{postmaster}/task/{postmaster}/children").read_text().split()]

    while True:
        pids = children()
        with suppress(FileNotFoundError, ProcessLookupError):
            seconds = sum(cpu_seconds(pid) + cpu_seconds(pid, of_ended_children=True) for pid in (postmaster, *pids))
            if pids == children():
                return seconds


def total_cpu_seconds() -> float:
    """Of both servers, this program, and all that they have run."""
    return server_cpu_seconds("source") + server_cpu_seconds("target") + sum(os.times()[:4])


def shell(script: str, *arguments: str) -> None:
    # pgcopydb prints stray bytes, and signals its whole process group when it fails.
    command = ["bash", "-eo", "pipefail", "-c", script, "-", *arguments]
    done = subprocess.run(command, capture_output=True, errors="replace", start_new_session=True, check=False)
    if done.returncode:
        raise Failure(f"{script}\n{done.stderr[-2000:]}")


def source_port() -> int:
    return int(Path(os.environ["LU_CLUSTER"], "source_port").read_text())


def source() -> Session:
    return Session("postgres", source_port())


def new_database(name: str, port: int, *files: str, source_database: str = "postgres") -> Session:
    """Replaces a database on the target server, and runs the files in it. They reach the source through `port`."""
    admin = Session("postgres")
    admin.run(f"DROP DATABASE IF EXISTS {name} (FORCE)")
    admin.run(f"CREATE DATABASE {name}")
    variables = ["ON_ERROR_STOP=1", f"host={LOOPBACK}", f"port={port}", f"dbname={source_database}"]
    command = ["psql", "-Xq", "-d", name, *(f"--set={v}" for v in variables), *(f"--file={HERE / f}" for f in files)]
    if subprocess.run(command, check=False).returncode:
        raise Failure(f"cannot set up the database {name}")
    return Session(name)


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as listener:
        return int(listener.getsockname()[1])


@dataclass
class Proxy:
    port: int
    stats_port: int

    def round_trips(self) -> int:
        return self._counts()["round_trips"]

    def bytes_moved(self) -> int:
        counts = self._counts()
        return counts["bytes_up"] + counts["bytes_down"]

    def _counts(self) -> dict[str, int]:
        """Since the last time that any was asked for."""
        with socket.create_connection((LOOPBACK, self.stats_port)) as stats, stats.makefile() as answer:
            return {name: int(count) for name, count in (field.split("=") for field in answer.read().split())}


@contextmanager
def delay_proxy(milliseconds: int) -> Iterator[Proxy]:
    proxy = Proxy(free_port(), free_port())
    arguments = (proxy.port, source_port(), milliseconds, proxy.stats_port)
    with subprocess.Popen([Path(os.environ["LU_CLUSTER"], "delay_proxy"), *map(str, arguments)]) as process:
        try:
            while not _answers(proxy):
                if process.poll() is not None:
                    raise Failure("the delay proxy did not start")
            yield proxy
        finally:
            process.terminate()


def _answers(proxy: Proxy) -> bool:
    try:
        proxy.round_trips()
    except ConnectionRefusedError:
        return False
    return True
