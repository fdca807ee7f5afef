"""What every section shares: the size of the run, taking turns, checksums, and the lines of the report."""

import functools
import os
from collections.abc import Callable, Iterable, Sequence
from statistics import median

from servers import (
    Session,
    source,
)

FULL_SIZE = 30_000
verdicts: list[bool] = []


def rounds(usual: int) -> int:
    return int(os.environ.get("BENCH_ROUNDS", usual))


def report(label: str, figures: str, target: str, met: bool) -> None:
    verdicts.append(met)
    print(f"  {label:<26}{figures:<66}{target:<20}{'met' if met else 'MISSED'}", flush=True)


def remark(label: str, figures: str) -> None:
    print(f"  {label:<26}{figures}", flush=True)


@functools.cache
def source_customers() -> int:
    return int(source().run("SELECT count(*) FROM crm.customer"))


def scaled(count: int) -> int:
    return max(5, count * source_customers() // FULL_SIZE)


def in_turn(count: int, round_number: int) -> list[int]:
    """The order in which to run `count` methods, so that each goes first equally often."""
    return [(round_number + position) % count for position in range(count)]


def medians(methods: Sequence[Callable[[int], float]], ids: Iterable[int]) -> list[float]:
    """Gives each id to every method in turn, and returns each method's median."""
    times: list[list[float]] = [[] for _ in methods]
    for round_number, id_ in enumerate(ids):
        for index in in_turn(len(methods), round_number):
            times[index].append(methods[index](id_))
    return [median(each) for each in times]


def contents(session: Session, schema: str, condition: str = "true", *, checksum: bool = True) -> tuple[int, int]:
    """The number of rows in a schema, and a checksum of their values or 0."""
    row_hash = "hashtextextended(t::text, 0)" if checksum else "0"
    rows = session.run(f"""
        SELECT string_agg(format('SELECT {row_hash} AS hash FROM ONLY {schema}.%I AS t WHERE {condition}', tablename),
                          ' UNION ALL ')
        FROM pg_tables WHERE schemaname = '{schema}'""")
    count, total = session.run(f"SELECT count(*) || ' ' || coalesce(sum(hash), 0) FROM ({rows}) AS r").split()
    return int(count), int(total)
