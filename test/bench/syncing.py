"""The sections that time lu.sync and lu.refresh."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from statistics import median

from databases import LEAVES, PARENTS, crm_source, source_contents
from measuring import contents, in_turn, medians, report, rounds, scaled, source_customers
from servers import Failure, Session, delay_proxy, new_database, source, source_port
from syncers import PHASES, Method, check_rows, new_baseline, new_lu


def report_speedup(label: str, ours: float, baseline: float, target: float, call: str = "lu.sync") -> None:
    figures = f"{call} {ours:.2f} ms, postgres_fdw {baseline:.2f} ms: {baseline / ours:.2f} times"
    report(label, figures, f"at least {target}", baseline / ours >= target)


def one_customer_per_call(calls: int, target: float, port: int | None = None) -> tuple[Method, Method]:
    lu, baseline = new_lu(port), new_baseline(port)
    for phase in PHASES:
        ours, theirs = medians([lambda id_: lu.sync([id_]), lambda id_: baseline.sync([id_])], range(1, calls + 1))
        report_speedup(phase, ours, theirs, target)
        check_rows(calls, lu, baseline)
    return lu, baseline


def single() -> None:
    print(f"1 customer per call, warm connection, {scaled(1000)} calls")
    one_customer_per_call(scaled(1000), 2.5)


def first_call() -> None:
    calls = scaled(60)
    print(f"1 customer as the first call of a new session, which has to connect to the source, {calls} sessions")
    lu, baseline = new_lu(), new_baseline()
    ours, theirs = medians(
        [
            lambda id_: Method(Session("lu"), lu.call).sync([id_]),
            lambda id_: Method(Session("fdw"), baseline.call).sync([id_]),
        ],
        range(1, calls + 1),
    )
    report_speedup("first sync", ours, theirs, 1)
    check_rows(calls, lu, baseline)


def distant() -> None:
    calls = scaled(40)
    print(f"1 customer per call, source 10 ms away, {calls} calls")
    with delay_proxy(10) as proxy:
        methods = one_customer_per_call(calls, 18, proxy.port)
        for phase in PHASES:
            trips = []
            for method in methods:
                proxy.round_trips()
                method.sync([calls + 1])
                trips.append(proxy.round_trips())
            report(phase, f"round trips: lu.sync {trips[0]}, postgres_fdw {trips[1]}", "1", trips[0] == 1)


def batch() -> None:
    ids = range(1, scaled(2000) + 1)
    print(f"{len(ids)} customers in one call, {rounds(5)} rounds")
    times: dict[str, tuple[list[float], list[float]]] = {phase: ([], []) for phase in PHASES}
    for round_number in range(rounds(5)):
        methods = new_lu(), new_baseline()
        for phase in PHASES:
            for index in in_turn(2, round_number):
                times[phase][index].append(methods[index].sync(ids))
        check_rows(len(ids), *methods)
    for phase, target in zip(PHASES, (4, 1.5), strict=True):
        report_speedup(phase, median(times[phase][0]), median(times[phase][1]), target)


def change_source(database: str, customers: int, percent: int) -> None:
    """Updates so many of each hundred rows of the first customers. crm_data.sql says whose a row is."""
    session = Session(database, source_port())
    for table, (key, change) in (PARENTS | LEAVES).items():
        if table != "product":
            session.run(f"""
                UPDATE crm.{table} SET {change}
                WHERE ({key} - 1) % {source_customers()} < {customers} AND abs(hashint8({key}) % 100) < {percent}""")


def refresh() -> None:
    customers = scaled(2000)
    print(f"Refreshing {customers} stored customers, {rounds(5)} rounds")
    source().run("DROP DATABASE IF EXISTS changing (FORCE)")
    source().run(f"CREATE DATABASE changing TEMPLATE {crm_source(source_customers())} STRATEGY file_copy")
    lu, baseline = new_lu(database="changing"), new_baseline(database="changing")
    ids = [*range(1, customers + 1), *range(source_customers() - 9, source_customers() + 1)]
    for method in lu, baseline:
        method.sync(ids)
        method.session.run("VACUUM ANALYZE")
    methods = Method(lu.session, "SELECT * FROM lu.refresh('customer')"), baseline
    for percent in 0, 15:
        times: tuple[list[float], list[float]] = [], []
        for round_number in range(rounds(5)):
            if percent:
                change_source("changing", customers, percent)
            for index in in_turn(2, round_number):
                times[index].append(methods[index].sync(ids))
        check_rows(customers, lu, baseline)
        report_speedup(f"{percent}% of the rows changed", median(times[0]), median(times[1]), 1.5, "lu.refresh")
    source().run("DROP DATABASE changing (FORCE)")


def large() -> None:
    customers = scaled(10_000)
    print(f"A first sync of {customers} customers, against lu.load of the same rows, {rounds(3)} rounds")
    database = crm_source(customers)
    sync = f"SELECT * FROM lu.sync('customer', ARRAY(SELECT generate_series(1, {customers})))"

    def into_empty_tables(statement: str) -> Callable[[int], float]:
        def run(_round: int) -> float:
            session = new_database("lu", source_port(), "crm_schema.sql", "lu_setup.sql", source_database=database)
            session.run("SELECT lu.create_unit('customer', 'crm.customer', source => 'prod')")
            session.run("CHECKPOINT")
            milliseconds = session.time(statement)
            if contents(session, "crm") != source_contents(database, "crm", True):
                raise Failure("the target's rows differ from the source's")
            return milliseconds

        return run

    truncate = f"TRUNCATE {', '.join(f'crm.{table}' for table in PARENTS | LEAVES)}"
    statements = "SELECT * FROM lu.load('prod', 'crm')", sync, f"BEGIN; {truncate}; {sync}; COMMIT"
    loaded, *synced = medians([into_empty_tables(statement) for statement in statements], range(rounds(3)))
    for label, target, ours in zip(("ordinary tables", "truncated just before"), (2, 1.5), synced, strict=True):
        figures = f"lu.sync {ours:.0f} ms, lu.load {loaded:.0f} ms: {ours / loaded:.2f} times as long"
        report(label, figures, f"at most {target}", ours / loaded <= target)


def scale() -> None:
    sizes = scaled(2000), 10 * scaled(2000)
    print(f"{sizes[1]} customers in one call against {sizes[0]}, {rounds(3)} rounds")
    times: dict[str, tuple[list[float], list[float]]] = {phase: ([], []) for phase in PHASES}
    for round_number in range(rounds(3)):
        for index in in_turn(2, round_number):
            lu = new_lu()
            for phase in PHASES:
                times[phase][index].append(lu.sync(range(1, sizes[index] + 1)))
            check_rows(sizes[index], lu)
    for phase in PHASES:
        small, large = (median(each) for each in times[phase])
        figures = f"{large:.0f} ms against {small:.0f} ms: {large / small:.2f} times as long"
        report(phase, figures, "at most 12", large / small <= 12)


def peak_megabytes(method: Method, ids: range) -> float:
    peak = 0.0
    with ThreadPoolExecutor() as pool:
        call = pool.submit(method.sync, ids)
        while not call.done():
            peak = max(peak, method.session.private_megabytes())
            time.sleep(0.001)
        call.result()
    return peak


def memory() -> None:
    customers, calls = scaled(20_000), scaled(10_000)
    print(f"The backend's private memory, for {customers} customers in one call and over {calls} calls")
    lu = new_lu()
    for phase in PHASES:
        peak = peak_megabytes(lu, range(1, customers + 1))
        report(phase, f"peak {peak:.0f} MB", "under 256 MB", peak < 256)
    check_rows(customers, lu)

    lu = new_lu()
    settled = calls // 10
    sizes = []
    for numbers in range(settled), range(settled, settled + calls):
        for number in numbers:
            lu.sync([1 + number // 2])  # a first sync, then a re-sync
        sizes.append(lu.session.private_megabytes())
    figures = f"{sizes[0]:.2f} MB before, {sizes[1]:.2f} MB after: {sizes[1] - sizes[0]:+.2f} MB"
    report("growth", figures, "under 0.25 MB", sizes[1] - sizes[0] < 0.25)


def parallel() -> None:
    print("Three populations of one order that each take 0.5 s on the source, 5 rounds")
    session = new_database("lu", source_port(), "crm_schema.sql", "lu_setup.sql")
    session.run("SELECT lu.create_unit('customer', 'crm.customer', source => 'prod', discover => false)")
    for table in "address", "sales_order", "ticket":
        query = f"WITH pause AS MATERIALIZED (SELECT pg_sleep(0.5)) SELECT t.* FROM crm.{table} AS t, pause"
        session.run(f"""SELECT lu.add_population('customer', 'slow_{table}', 'crm.{table}',
                                                 parent => 'crm.customer', query => '{query}')""")

    def at_setting(setting: int) -> Callable[[int], float]:
        own = Session("lu")
        own.run(f"SET lu.max_parallel_sync_same_order = {setting}")
        own.run("SELECT lu.sync('customer', 100)")
        return lambda id_: own.time(f"SELECT * FROM lu.sync('customer', {100 + 10 * setting + id_})")

    serial, pooled = medians([at_setting(1), at_setting(3)], range(5))
    if (rows := contents(session, "crm")[0]) != 11 * 18:
        raise Failure(f"expected 18 rows for each of 11 customers, found {rows}")
    report("setting 1", f"{serial:.0f} ms, one after another", "at least 1500 ms", serial >= 1500)
    report("setting 3", f"{pooled:.0f} ms: {serial / pooled:.2f} times sooner", "at least 2.5", serial / pooled >= 2.5)


def wide() -> None:
    session = new_database("lu", source_port(), "wide_schema.sql", "lu_setup.sql")
    tables = session.run("SELECT count(*) FROM pg_tables WHERE schemaname = 'wide'")
    keys = session.run("SELECT count(*) FROM pg_constraint WHERE contype = 'f' AND connamespace = 'wide'::regnamespace")
    print(f"{tables} tables and {keys} foreign keys, one row of each table per instance")
    times = []
    for round_number in range(3):
        if round_number:
            session.run("SELECT lu.drop_unit('wide')")
        times.append(Session("lu").time("SELECT * FROM lu.create_unit('wide', 'wide.part_0', source => 'prod')"))
    report("create_unit", f"{median(times):.0f} ms, in a new connection", "under 2000 ms", median(times) < 2000)

    lu = Method(session, "SELECT * FROM lu.sync('wide', {})")
    for id_ in range(1, 6):
        lu.sync([id_])
    for phase in PHASES:
        milliseconds = median(lu.sync([id_]) for id_ in range(6, 21))
        report(phase, f"{milliseconds:.0f} ms", "under 200 ms", milliseconds < 200)
    if contents(session, "wide") != contents(source(), "wide", "id <= 20"):
        raise Failure("the target's rows differ from the source's")


def masking() -> None:
    measure_masked_sync(
        "three masked columns",
        """lu.mask_column('crm.customer', 'full_name', 'name'), lu.mask_column('crm.customer', 'email', 'email'),
           lu.mask_column('crm.address', 'street', 'address')""",
    )
    measure_masked_sync("a masked id", "lu.mask_column('crm.customer', 'customer_id', 'key')")


def measure_masked_sync(label: str, masks: str) -> None:
    ids = range(1, scaled(2000) + 1)
    print(f"{len(ids)} customers in one call, with {label}, {rounds(5)} rounds")
    times: dict[str, tuple[list[float], list[float]]] = {phase: ([], []) for phase in PHASES}
    for round_number in range(rounds(5)):
        for is_masked in in_turn(2, round_number):
            lu = new_lu()
            if is_masked:
                lu.session.run("SELECT lu.delete_instance('customer', array_agg(id)) FROM lu.instances")
                lu.session.run(f"SELECT {masks}")
                lu.warmed()
            for phase in PHASES:
                times[phase][is_masked].append(lu.sync(ids))
            check_rows(len(ids), lu)
            emails = "SELECT string_agg(email, ' ' ORDER BY customer_id) FROM crm.customer WHERE customer_id <= 9"
            if (lu.session.run(emails) != source().run(emails)) != is_masked:
                raise Failure("the emails are not masked as they should be")
    for phase in PHASES:
        plain, masked = (median(each) for each in times[phase])
        figures = f"{masked:.0f} ms against {plain:.0f} ms: {100 * (masked / plain - 1):+.0f}%"
        report(phase, figures, "under +25%", masked / plain < 1.25)
