"""The section that clones each shape of data, from an empty database to analyzed tables."""

import os
import tempfile
import time
from collections.abc import Callable
from statistics import median
from typing import NamedTuple

from databases import TARGET, check_loaded, crm_source, empty_target, shape_source, source_uri
from measuring import in_turn, medians, remark, report, rounds, source_customers
from peers import JOBS, describe_peers, pgcopydb_share, with_pg_restore, with_pgcopydb
from servers import Failure, Session, cpu_seconds, source_port, total_cpu_seconds


class Shape(NamedTuple):
    label: str
    target: float  # how many times faster than the faster peer
    scales: bool = True  # whether the caller's share of the CPU time has a target


SHAPES = {
    "crm": Shape("the benchmark schema", 1.8),
    "keys": Shape("uuid and text keys", 1.5),
    "large_values": Shape("large values", 1.3, scales=False),
    "partitions": Shape("48 partitions", 1.5),
    "one_table": Shape("one large table", 1.5),
    "small_tables": Shape("600 small tables", 1.5, scales=False),
}
CLONE = "lu.clone"
# A peer that has taken so many times as long as the other is not run again.
HOPELESS = 1.5
MASK_COLUMNS = """SELECT lu.mask_column('account', 'full_name', '{}'), lu.mask_column('account', 'email', '{}'),
                         lu.mask_column('visit', 'token', '{}')"""
MASKS = {
    "three masked columns": MASK_COLUMNS.format("name", "email", "text"),
    "three lifelike ones": MASK_COLUMNS.format("last_name", "username", "uuid"),
    "masked keys": "SELECT lu.mask_column('account', 'account_id', 'key'), lu.mask_column('account', 'email', 'key')",
}


class Cost(NamedTuple):
    seconds: float
    cpu: float


def median_cost(costs: list[Cost]) -> Cost:
    return Cost(median(cost.seconds for cost in costs), median(cost.cpu for cost in costs))


def cost_of(method: Callable[[str, str, str], None], database: str, schema: str) -> Cost:
    empty_target()
    with tempfile.TemporaryDirectory() as folder:
        cpu, started = total_cpu_seconds(), time.perf_counter()
        method(database, schema, folder)
        return Cost(time.perf_counter() - started, total_cpu_seconds() - cpu)


def with_source(database: str) -> Session:
    session = Session(TARGET)
    session.run("CREATE EXTENSION lu_population")
    session.run(f"SELECT lu.add_source('prod', '{source_uri(database)}')")
    return session


def analyze_cpu(schema: str) -> float:
    """What the ANALYZE of a load costs, found by repeating it."""
    session = Session(TARGET)
    tables = session.run(f"""
        SELECT string_agg(oid::regclass::text, ', ') FROM pg_class
        WHERE relkind IN ('r', 'p') AND NOT relispartition AND relnamespace = '{schema}'::regnamespace""")
    session.run(f"ANALYZE {tables}")
    return cpu_seconds(session.pid)


def costs_of_copies(database: str, schema: str) -> tuple[dict[str, Cost], float]:
    """Each method's medians, and the CPU seconds of the backend that calls lu.clone. The last copy is that one's."""
    callers = []

    def with_clone(database: str, _schema: str, _folder: str) -> None:
        session = with_source(database)
        session.run("SELECT * FROM lu.clone('prod')")
        callers.append(cpu_seconds(session.pid))

    methods = {"pgcopydb": with_pgcopydb, "pg_restore": with_pg_restore, CLONE: with_clone}
    costs: dict[str, list[Cost]] = {name: [] for name in methods}
    names = list(methods)
    for rounds_left in reversed(range(rounds(2))):
        for index in in_turn(len(names), rounds_left):
            name = names[index]
            costs[name].append(cost_of(methods[name], database, schema))
            check_loaded(database, schema, checksum=name == CLONE and rounds_left == 0)
        peers = {name: counted_seconds(name, min(costs[name])) for name in names if name != CLONE}
        names = [name for name in names if peers.get(name, 0) < HOPELESS * min(peers.values())]
    return {name: median_cost(each) for name, each in costs.items()}, median(callers)


def counted_seconds(name: str, cost: Cost) -> float:
    return cost.seconds * (pgcopydb_share() if name == "pgcopydb" else 1)


def measure_shape(name: str, shape: Shape) -> None:
    database, schema = (crm_source(source_customers()), "crm") if name == "crm" else (shape_source(name), "public")
    costs, caller = costs_of_copies(database, schema)
    ours = costs.pop(CLONE)
    seconds, peer = min((counted_seconds(peer, cost), peer) for peer, cost in costs.items())
    ratio = seconds / ours.seconds
    report(shape.label, f"{ratio:.2f} times as fast as {peer}", f"at least {shape.target}", ratio >= shape.target)
    costs = {CLONE: ours} | costs
    remark("  time", ", ".join(f"{method} {cost.seconds:.2f} s" for method, cost in costs.items()))
    remark("  CPU time", ", ".join(f"{method} {cost.cpu:.2f} s" for method, cost in costs.items()))
    analyze = analyze_cpu(schema)
    share = max(caller - analyze, 0) / ours.cpu
    figures = f"{caller:.2f} s, less {analyze:.2f} s of ANALYZE: {share:.0%} of the total"
    if shape.scales:
        report("  the caller's", figures, "under 15%", share < 0.15)
    else:
        remark("  the caller's", figures)


def measure_masks() -> None:
    database = shape_source("keys")
    emails = "SELECT sum(hashtext(email)) FROM account"

    def load(masks: str) -> Callable[[int], float]:
        def run(_round: int) -> float:
            empty_target()
            session = with_source(database)
            session.run("SELECT lu.clone('prod', rows => false)")
            if masks:
                session.run(masks)
            seconds = session.time("SELECT * FROM lu.load('prod', 'public')") / 1000
            check_loaded(database, "public", checksum=False)
            if (session.run(emails) != Session(database, source_port()).run(emails)) != bool(masks):
                raise Failure("the emails are not masked as they should be")
            return seconds

        return run

    plain, *with_masks = medians([load(masks) for masks in ("", *MASKS.values())], range(rounds(2)))
    for label, masked in zip(MASKS, with_masks, strict=True):
        figures = f"lu.load {masked:.2f} s against {plain:.2f} s: {masked / plain - 1:+.0%}"
        report(f"  {label}", figures, "under +25%", masked / plain < 1.25)


def shapes() -> None:
    print(f"From an empty database to indexed, validated and analyzed tables, {JOBS} jobs, {rounds(2)} rounds")
    names = os.environ.get("BENCH_SHAPES", "").replace(",", " ").split() or list(SHAPES)
    if unknown := [name for name in names if name not in SHAPES]:
        raise Failure(f"There is no shape {unknown[0]}. Choose from: {' '.join(SHAPES)}")
    describe_peers()
    for name in names:
        measure_shape(name, SHAPES[name])
        if name == "keys":
            measure_masks()
