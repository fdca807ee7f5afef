"""The section that writes compressed files, beside pg_dump."""

import json
import subprocess
import tempfile
import time
from pathlib import Path

from cloning import with_source
from databases import crm_source, empty_target, shape_source, source_contents, source_uri
from measuring import medians, remark, report, rounds, source_customers
from servers import Failure, shell

JOBS = 2
LEVEL = 6


def check_files(directory: Path, database: str, schema: str) -> None:
    """No value of the benchmark's has a line break."""
    tables = json.loads((directory / "manifest.json").read_text())["tables"]
    paths = [str(directory / file["path"]) for table in tables for file in table["files"]]
    count = 'set -o pipefail; gzip -cd "$@" | wc -l'
    lines = int(subprocess.run(["bash", "-c", count, "-", *paths], capture_output=True, check=True).stdout)
    rows, _ = source_contents(database, schema, False)
    if not rows == lines - len(paths) == sum(table["rows"] for table in tables):
        raise Failure("the files do not have the source's rows")


def measure(label: str, database: str, schema: str, target: float) -> None:
    empty_target()
    session = with_source(database)
    sizes: dict[str, int] = {}

    def run(tool: str, round_number: int) -> float:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder).chmod(0o777)  # the server may run as another user
            directory = Path(folder, "files")
            started = time.perf_counter()
            if tool == "pg_dump":
                options = ("-Fd", f"-j{JOBS}", f"-Z{LEVEL}", "--data-only")
                shell('pg_dump "$@"', *options, f"--file={directory}", source_uri(database))
            else:
                session.run(f"""SELECT count(*) FROM lu.unload('prod', '{directory}', '{schema}', workers => {JOBS},
                                                               compression => 'gzip:{LEVEL}')""")
            seconds = time.perf_counter() - started
            if tool != "pg_dump" and round_number == 0:
                check_files(directory, database, schema)
            sizes[tool] = sum(file.stat().st_size for file in directory.iterdir())
            return seconds

    ours, peer = medians([lambda n: run("lu.unload", n), lambda n: run("pg_dump", n)], range(rounds(2)))
    figures = f"{ours:.2f} s against {peer:.2f} s: {peer / ours:.2f} times as fast as pg_dump"
    report(label, figures, f"at least {target}", peer / ours >= target)
    remark("  size", ", ".join(f"{tool} {size / 2**20:.1f} MB" for tool, size in sizes.items()))


def unload() -> None:
    print(f"lu.unload and pg_dump -Fd, with {JOBS} jobs and gzip at level {LEVEL}, {rounds(2)} rounds")
    measure("the benchmark schema", crm_source(source_customers()), "crm", 1)
    measure("one large table", shape_source("one_table"), "public", 1.5)
