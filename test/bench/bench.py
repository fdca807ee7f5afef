"""The benchmark's sections. run.sh starts the servers and calls this; docs/benchmark.md explains the method."""

import functools
import socket
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from statistics import median

import cloning
import loading
from servers import (
    HERE,
    LOOPBACK,
    Failure,
    Session,
    delay_proxy,
    new_database,
    private_megabytes,
    source,
    source_port,
)

FULL_SIZE = 30_000
ROWS_PER_CUSTOMER = 100
PRODUCTS = 1000
PHASES = ("first sync", "unchanged re-sync")
verdicts: list[bool] = []


def report(label: str, figures: str, target: str, met: bool) -> None:
    verdicts.append(met)
    print(f"  {label:<26}{figures:<66}{target:<20}{'met' if met else 'MISSED'}", flush=True)


def report_speedup(label: str, ours: float, baseline: float, target: float) -> None:
    figures = f"lu.sync {ours:.2f} ms, postgres_fdw {baseline:.2f} ms: {baseline / ours:.2f} times"
    report(label, figures, f"at least {target}", baseline / ours >= target)


@functools.cache
def source_customers() -> int:
    return int(source().run("SELECT count(*) FROM crm.customer"))


def scaled(count: int) -> int:
    return max(5, count * source_customers() // FULL_SIZE)


@dataclass
class Method:
    """One way to sync customers, into a database of its own."""

    session: Session
    call: str

    def sync(self, ids: Iterable[int]) -> float:
        return self.session.time(self.call.format("'{" + ",".join(map(str, ids)) + "}'::bigint[]"))

    def warmed(self) -> "Method":
        """Connects to the source and fills the caches, with customers that no measurement uses."""
        for offset in range(10):
            self.sync([source_customers() - offset])
        return self


def new_lu(port: int | None = None) -> Method:
    session = new_database("lu", port or source_port(), "crm_schema.sql", "lu_setup.sql")
    session.run("""
        IMPORT FOREIGN SCHEMA crm LIMIT TO (product) FROM SERVER prod INTO public;
        INSERT INTO crm.product TABLE public.product;
        DROP FOREIGN TABLE public.product""")
    session.run("SELECT lu.create_unit('customer', 'crm.customer', source => 'prod')")
    return Method(session, "SELECT * FROM lu.sync('customer', {})").warmed()


def new_baseline(port: int | None = None) -> Method:
    session = new_database("fdw", port or source_port(), "crm_schema.sql", "fdw_baseline.sql")
    return Method(session, "SELECT fdw_sync_customers({})").warmed()


def contents(session: Session, schema: str, condition: str = "true") -> tuple[int, int]:
    """The number of rows in a schema, and a checksum of their values."""
    rows = session.run(f"""
        SELECT string_agg(format('SELECT t::text FROM {schema}.%I AS t WHERE {condition}', tablename), ' UNION ALL ')
        FROM pg_tables WHERE schemaname = '{schema}'""")
    count, checksum = session.run(
        f"SELECT count(*) || ' ' || coalesce(sum(hashtextextended(t, 0)), 0) FROM ({rows}) AS r"
    ).split()
    return int(count), int(checksum)


def check_rows(customers: int, *methods: Method) -> None:
    """The methods must have left the same rows, and as many as these customers and the ten of the warm-up have."""
    found = {contents(method.session, "crm") for method in methods}
    expected = (customers + 10) * ROWS_PER_CUSTOMER + PRODUCTS
    if len(found) != 1 or min(found)[0] != expected:
        raise Failure(f"expected the same {expected} rows in each target; the counts and checksums are {found}")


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
    print(f"{len(ids)} customers in one call, 5 rounds")
    times: dict[str, tuple[list[float], list[float]]] = {phase: ([], []) for phase in PHASES}
    for round_number in range(5):
        methods = new_lu(), new_baseline()
        for phase in PHASES:
            for index in in_turn(2, round_number):
                times[phase][index].append(methods[index].sync(ids))
        check_rows(len(ids), *methods)
    for phase, target in zip(PHASES, (2.5, 1.5), strict=True):
        report_speedup(phase, median(times[phase][0]), median(times[phase][1]), target)


def scale() -> None:
    sizes = scaled(2000), 10 * scaled(2000)
    print(f"{sizes[1]} customers in one call against {sizes[0]}, 3 rounds")
    times: dict[str, tuple[list[float], list[float]]] = {phase: ([], []) for phase in PHASES}
    for round_number in range(3):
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


def keys_in_document(session: Session, statement: str) -> str:
    """Every distinct key value in a document, however it is nested."""
    return session.run(f"""
        SELECT string_agg(DISTINCT key || value::text, ' ' ORDER BY key || value::text)
        FROM jsonb_path_query($json${session.run(statement)}$json$, 'strict $.** ? (@.type() == "object")') AS object,
             jsonb_each(object)
        WHERE key IN ('customer_id', 'address_id', 'order_id', 'item_id', 'shipment_id', 'payment_id', 'ticket_id',
                      'message_id', 'sku')""")


def get() -> None:
    calls = scaled(1000)
    print(f"Reading a stored customer as one document, {calls} calls")
    lu = new_lu()
    session = lu.session
    session.run("SELECT lu.alter_unit('customer', max_age => '1 day')")
    lu.sync(range(1, scaled(2000) + 1))
    session.run("VACUUM ANALYZE")
    session.run((HERE / "get_baseline.sql").read_text())
    session.run("SET plan_cache_mode = force_generic_plan")
    modes = "off", "on"
    for mode in modes:
        session.run(f"PREPARE get_{mode} (bigint) AS SELECT lu.get('customer', $1, mode => '{mode}')")
        if keys_in_document(session, f"EXECUTE get_{mode} (1)") != keys_in_document(session, "EXECUTE by_hand (1)"):
            raise Failure(f"lu.get in mode '{mode}' and the hand-written query return different rows")

    def prepared(name: str) -> Callable[[int], float]:
        return lambda id_: session.time(f"EXECUTE {name} ({id_})")

    by_hand, *ours = medians([prepared(name) for name in ("by_hand", "get_off", "get_on")], range(1, calls + 1))
    for mode, each in zip(modes, ours, strict=True):
        figures = f"lu.get {each:.2f} ms, jsonb_agg {by_hand:.2f} ms: {each / by_hand:.2f} times as long"
        report(f"mode '{mode}'", figures, "at most 1.5", each / by_hand <= 1.5)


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


def new_task_store(port: int) -> tuple[Session, Session]:
    """A store, and its environment "qa" with the products: a database beside the source, reached through `port`."""
    source().run("DROP DATABASE IF EXISTS qa (FORCE)")
    source().run("CREATE DATABASE qa")
    source().run("DROP ROLE IF EXISTS tester")
    source().run("CREATE ROLE tester LOGIN")
    environment = Session("qa", source_port())
    environment.run((HERE / "crm_schema.sql").read_text())
    environment.run("GRANT USAGE ON SCHEMA crm TO tester; GRANT ALL ON ALL TABLES IN SCHEMA crm TO tester")
    store = new_lu().session
    store.run(f"""
        CREATE SERVER qa FOREIGN DATA WRAPPER postgres_fdw
            OPTIONS (host '{LOOPBACK}', port '{port}', dbname 'qa', batch_size '1000');
        CREATE USER MAPPING FOR CURRENT_USER SERVER qa OPTIONS (user 'tester');
        CREATE SCHEMA qa;
        IMPORT FOREIGN SCHEMA crm FROM SERVER qa INTO qa;
        INSERT INTO qa.product TABLE crm.product""")
    store.run("SELECT lu.add_environment('customer', 'qa', 'qa')")
    return store, environment


def load_task(ids: Iterable[int]) -> str:
    return f"SELECT * FROM lu.run_task('customer', 'load', ARRAY{list(ids)}, 'qa', sync_policy => 'never')"


def tasks() -> None:
    ids = range(1, scaled(1000) + 1)
    print(f"Loading 1 and {len(ids)} stored customers into an environment 10 ms away, 3 rounds")
    tables = "customer", "address", "sales_order", "ticket", "order_item", "payment", "ticket_message", "shipment"
    with delay_proxy(10) as proxy:
        store, environment = new_task_store(proxy.port)
        store.run("SELECT lu.delete_instance('customer', ARRAY(SELECT customer_id FROM crm.customer))")
        store.run(f"SELECT lu.sync('customer', ARRAY{list(ids)})")
        store.run("VACUUM ANALYZE")
        proxy.round_trips()
        single_loads = [(store.time(load_task([id_])), proxy.round_trips()) for id_ in ids[:9]]
        milliseconds, trips = median(each[0] for each in single_loads), max(each[1] for each in single_loads)
        report("1 customer", f"{milliseconds:.0f} ms, round trips: {trips}", "at most 4", trips <= 4)

        def timed(sql: str) -> Callable[[int], float]:
            def run(_round: int) -> float:
                environment.run("TRUNCATE crm.customer CASCADE")
                elapsed = store.time(sql)
                if contents(environment, "crm") != contents(store, "crm"):
                    raise Failure("the environment's rows differ from the store's")
                return elapsed

            return run

        inserts = "; ".join(f"INSERT INTO qa.{table} TABLE crm.{table}" for table in tables)
        for label, right in ("triggers fired", "REVOKE {} FROM"), ("triggers suppressed", "GRANT {} TO"):
            environment.run(right.format("SET ON PARAMETER session_replication_role") + " tester")
            ours, theirs = medians([timed(load_task(ids)), timed(inserts)], range(3))
            figures = f"lu.run_task {ours:.0f} ms, postgres_fdw {theirs:.0f} ms: {theirs / ours:.2f} times"
            report(label, figures, "above 1", ours < theirs)
        environment.run("DROP OWNED BY tester")


def masking() -> None:
    ids = range(1, scaled(2000) + 1)
    print(f"{len(ids)} customers in one call, with masks on a name, an email and a street, 5 rounds")
    times: dict[str, tuple[list[float], list[float]]] = {phase: ([], []) for phase in PHASES}
    for round_number in range(5):
        for is_masked in in_turn(2, round_number):
            lu = new_lu()
            if is_masked:
                lu.session.run("""SELECT lu.mask_column('crm.customer', 'full_name', 'name'),
                                         lu.mask_column('crm.customer', 'email', 'email'),
                                         lu.mask_column('crm.address', 'street', 'address')""")
                lu.warmed()
            for phase in PHASES:
                times[phase][is_masked].append(lu.sync(ids))
            check_rows(len(ids), lu)
            emails = "SELECT string_agg(email, ' ' ORDER BY customer_id) FROM crm.customer WHERE customer_id <= 5"
            if (lu.session.run(emails) != source().run(emails)) != is_masked:
                raise Failure("the emails are not masked as they should be")
    for phase in PHASES:
        plain, masked = (median(each) for each in times[phase])
        figures = f"{masked:.0f} ms against {plain:.0f} ms: {100 * (masked / plain - 1):+.0f}%"
        report(phase, figures, "under +25%", masked / plain < 1.25)


def check_loaded(database: str) -> None:
    original, copy = Session(database, source_port()), Session(loading.TARGET)
    if contents(copy, "crm") != source_contents(database):
        raise Failure("the target's rows differ from the source's")
    if (found := loading.readiness(copy)) != (expected := loading.readiness(original)):
        raise Failure(f"expected {expected} indexes, foreign keys and analyzed tables, found {found}")


@functools.cache
def source_contents(database: str) -> tuple[int, int]:
    return contents(Session(database, source_port()), "crm")


def copy_times(
    methods: Sequence[Callable[[str, str], None]], database: str, check: Callable[[str], None]
) -> list[float]:
    """Each method's median seconds, of 3 rounds."""
    times: list[list[float]] = [[] for _ in methods]
    for round_number in range(3):
        for index in in_turn(len(methods), round_number):
            times[index].append(loading.seconds_to_copy(methods[index], database))
            check(database)
    return [median(each) for each in times]


def load() -> None:
    print(f"{source_customers()} customers, from an empty database to indexed, validated and analyzed, 3 rounds")
    database = loading.crm_source(source_customers())
    ours, *others = copy_times((loading.with_lu, loading.with_pgcopydb, loading.with_pg_dump), database, check_loaded)
    for name, theirs in zip(("pgcopydb", "pg_dump"), others, strict=True):
        figures = f"lu.load {ours:.2f} s, {name} {theirs:.2f} s: {theirs / ours:.2f} times"
        report(f"against {name}", figures, "at least 1.3", theirs / ours >= 1.3)
    load_planning()


def load_planning() -> None:
    def planner(tables: int) -> Callable[[int], float]:
        session = loading.among_tables(tables)
        return lambda _: session.time("SELECT * FROM lu.load_plan('prod', tables => '{t0, t1, t2}')")

    few, many = medians([planner(10), planner(10_000)], range(50))
    figures = f"among 10,000 {many:.2f} ms, among 10 {few:.2f} ms: {many / few:.2f} times as long"
    report("planning 3 tables", figures, "at most 1.5", many / few <= 1.5)


def clone() -> None:
    print(f"{source_customers()} customers cloned, compared and mirrored, and {cloning.SMALL_TABLES} tables, 3 rounds")
    database = loading.crm_source(source_customers())
    ours, theirs = copy_times((cloning.with_clone, loading.with_lu), database, check_loaded)
    figures = f"lu.clone {ours:.2f} s, psql and lu.load {theirs:.2f} s: {theirs / ours:.2f} times"
    report("clone", figures, "at least 1", ours <= theirs)
    compare_and_mirror(database)
    methods = cloning.with_clone, cloning.with_pipeline
    ours, theirs = copy_times(methods, cloning.small_tables_source(), check_small_tables)
    figures = f"lu.clone {ours:.2f} s, pg_dump | psql {theirs:.2f} s: {theirs / ours:.2f} times"
    report("small tables", figures, "over 1", ours < theirs)


def compare_and_mirror(database: str) -> None:
    load_all = "SELECT * FROM lu.load('prod', 'crm', when_not_empty => 'replace')"
    rounds = []
    for _ in range(3):
        loading.empty_target()
        loading.prepare_lu(database)
        loaded = Session(loading.TARGET).time(load_all) / 1000
        rounds.append((loaded, cloning.seconds_to_compare(), cloning.seconds_to_mirror()))
        check_loaded(database)
    loaded, compared, mirrored = (median(each) for each in zip(*rounds, strict=True))
    figures = f"lu.compare {compared:.2f} s, lu.load {loaded:.2f} s: {compared / loaded:.0%}"
    report("compare", figures, "under 50%", compared < loaded / 2)
    few, many = (cloning.bytes_moved(database, statement) for statement in (cloning.COMPARE, load_all))
    figures = f"lu.compare {few / 1000:.0f} kB, lu.load {many / 1000:.0f} kB: {few / many:.3%}"
    report("its bytes", figures, "under 1%", few < many / 100)
    figures = f"mirror {mirrored:.2f} s, lu.load {loaded:.2f} s: {loaded / mirrored:.2f} times"
    report("mirror, 1% changed", figures, "over 1", mirrored < loaded)


def check_small_tables(database: str) -> None:
    keys = "SELECT count(*) FROM pg_constraint WHERE convalidated AND connamespace = 'public'::regnamespace"
    original, copy = Session(database, source_port()), Session(loading.TARGET)
    if contents(copy, "public") != contents(original, "public") or copy.run(keys) != original.run(keys):
        raise Failure("the target's rows or keys differ from the source's")


def watch_each_mode(customers: int) -> dict[str, tuple[float, float, float]]:
    database = loading.crm_source(customers)
    loading.empty_target()
    loading.prepare_lu(database)
    # What each mode finds in the tables. The appended rows are the source's, so their keys must be free.
    preparations = {
        "error": "SELECT 1",
        "replace": "SELECT 1",
        "merge": """UPDATE crm.order_item SET quantity = quantity + 1 WHERE item_id % 10 = 0;
                    DELETE FROM crm.shipment WHERE shipment_id % 2 = 0""",
        "append": """TRUNCATE crm.product, crm.customer CASCADE;
                     INSERT INTO crm.customer VALUES (0, gen_random_uuid(), '', '', 0, true, '{}', now());
                     INSERT INTO crm.product VALUES (0, '', '', 0, true);
                     INSERT INTO crm.sales_order VALUES (0, 0, gen_random_uuid(), '', 0, NULL, now());
                     INSERT INTO crm.order_item VALUES (0, 0, 0, 0, 0, NULL)""",
    }
    results = {}
    for mode, preparation in preparations.items():
        Session(loading.TARGET).run(preparation)
        Session(loading.TARGET).run("CHECKPOINT")  # or only the larger load would meet one, and write whole pages
        results[mode] = loading.watch_load(mode)
        if mode == "append":
            Session(loading.TARGET).run("""
                DELETE FROM crm.order_item WHERE item_id = 0; DELETE FROM crm.sales_order WHERE order_id = 0;
                DELETE FROM crm.product WHERE product_id = 0; DELETE FROM crm.customer WHERE customer_id = 0;
                ANALYZE crm.order_item, crm.sales_order, crm.product, crm.customer""")
        check_loaded(database)
    return results


def load_scale() -> None:
    sizes = source_customers(), 10 * source_customers()
    print(f"A load of {sizes[1]} customers against {sizes[0]}, for each when_not_empty; the smaller before and after")
    loading.crm_source(sizes[1])
    before, large, after = map(watch_each_mode, (*sizes, sizes[0]))
    for mode, (seconds, *_) in large.items():
        small = (before[mode][0] + after[mode][0]) / 2
        figures = f"{seconds:.1f} s against {small:.1f} s: {seconds / small:.1f} times as long"
        report(f"'{mode}'", figures, "at most 13", seconds / small <= 13)
        backend, worker = (max(run[mode][i] for run in (before, large, after)) for i in (1, 2))
        report("", f"peak {backend:.0f} MB, of a worker {worker:.0f} MB", "under 256 MB", max(backend, worker) < 256)


def slowest_cancel(session: Session, statement: str, seconds: float, tries: int) -> float:
    """Cancels a statement at even steps through `seconds`, and returns the most milliseconds that it took to end."""
    canceller = Session("postgres")
    delays = []
    with ThreadPoolExecutor() as pool:
        for step in range(tries):
            call = pool.submit(session.run, f"BEGIN; {statement}; SELECT pg_sleep(3600)")
            time.sleep(seconds * (step + 0.5) / tries)
            started = time.perf_counter()
            canceller.run(f"SELECT pg_cancel_backend({session.pid})")
            if "canceling statement" not in str(error := call.exception()):
                raise Failure(f"expected a cancel: {error}")
            delays.append(1000 * (time.perf_counter() - started))
            session.run("ROLLBACK")
    return max(delays)


def report_cancel(label: str, slowest: float) -> None:
    report(label, f"the slowest ended after {slowest:.0f} ms", "under 1000 ms", slowest < 1000)


def cancel() -> None:
    customers, tries = scaled(10_000), 12
    print(f"A sync of {customers} customers and a load, each cancelled at {tries} points of its run")
    loading.empty_target()
    loading.prepare_lu(loading.crm_source(source_customers()))
    for label, session, statement in (
        ("sync", new_lu().session, f"SELECT lu.sync('customer', ARRAY(SELECT generate_series(1, {customers})))"),
        ("load", Session(loading.TARGET), "SELECT lu.load('prod', 'crm')"),
    ):
        seconds = session.time(f"BEGIN; {statement}; ROLLBACK") / 1000
        report_cancel(label, slowest_cancel(session, statement, seconds, tries))
    session = new_lu().session
    with socket.create_server((LOOPBACK, 0)) as silent:
        session.run(f"ALTER SERVER prod OPTIONS (SET port '{silent.getsockname()[1]}')")
        report_cancel("while connecting", slowest_cancel(session, "SELECT lu.sync('customer', 1)", 1, 3))
    session.run("""
        CREATE EXTENSION file_fdw;
        CREATE SERVER files FOREIGN DATA WRAPPER file_fdw;
        CREATE SCHEMA stuck;
        CREATE FOREIGN TABLE stuck.item (id int) SERVER files OPTIONS (program 'trap "" INT TERM; sleep 3');
        CREATE TABLE item (id int PRIMARY KEY);
        SELECT lu.create_unit('item', 'item', 'files', discover => false)""")
    report_cancel("a blocked worker", slowest_cancel(session, "SELECT lu.sync('item', 1)", 1, 3))


def run_job(session: Session, arguments: str) -> tuple[float, int]:
    """Returns the milliseconds from the start of a batch to its end, and how many of its items failed."""
    started = time.perf_counter()
    job = session.run(f"SELECT lu.start_batch('customer', {arguments}, workers => 2, chunk_size => {scaled(500)})")
    failed = int(session.run(f"SELECT failed FROM lu.wait_for_job({job})"))
    return 1000 * (time.perf_counter() - started), failed


def batch_times(customers: int) -> list[float]:
    """The medians for one caller, for a job, and for a job in which three ids are missing and three break a check."""
    ids = f"id_query => 'SELECT generate_series(1, {customers})'"

    def by_caller(lu: Method) -> tuple[float, int]:
        step = scaled(2000)
        every = range(1, customers + 1)
        return sum(lu.sync(every[start : start + step]) for start in range(0, customers, step)), 0

    def with_bad_ids(lu: Method) -> tuple[float, int]:
        bad = ", ".join(str(customers * quarter // 4) for quarter in (1, 2, 3))
        lu.session.run(f"ALTER TABLE crm.ticket ADD CHECK (customer_id NOT IN ({bad}))")
        return run_job(lu.session, f"id_query => 'SELECT generate_series(-2, {customers})'")

    methods = by_caller, lambda lu: run_job(lu.session, ids), with_bad_ids
    times: list[list[float]] = [[] for _ in methods]
    for round_number in range(3):
        for index in in_turn(len(methods), round_number):
            lu = new_lu()
            lu.session.run("CHECKPOINT")
            milliseconds, failed = methods[index](lu)
            times[index].append(milliseconds)
            if failed != (6 if methods[index] is with_bad_ids else 0):
                raise Failure(f"{failed} items failed")
            check_rows(customers - failed // 2, lu)
    return [median(each) for each in times]


def listing_megabytes(session: Session, ids: int) -> float:
    """The peak private memory of a job's worker, until it has listed so many ids."""
    job = session.run(
        f"SELECT lu.start_batch('customer', id_query => 'SELECT generate_series(-{ids}, -1)', workers => 1)"
    )
    worker = f"SELECT pid FROM pg_stat_activity WHERE application_name = 'lu_population job {job}'"
    peak = 0.0
    while not session.run(f"SELECT total FROM lu.jobs WHERE job = {job}"):
        if session.run(f"SELECT reason FROM lu.jobs WHERE job = {job}"):
            raise Failure("the job could not list its ids")
        if pid := session.run(worker):
            peak = max(peak, private_megabytes(int(pid)))
        time.sleep(0.005)
    session.run(f"SELECT lu.cancel_job({job})")
    return peak


def jobs() -> None:
    customers = source_customers() - 10  # the last ten warm each database up
    print(f"{customers} customers as a job with 2 workers, and from one caller in calls of {scaled(2000)}, 3 rounds")
    caller, job, with_bad = batch_times(customers)
    figures = f"job {job:.0f} ms, caller {caller:.0f} ms: {caller / job:.2f} times"
    report("first sync", figures, "at least 1", job <= caller)
    report("6 bad ids", f"{with_bad:.0f} ms: {with_bad / job - 1:+.0%}", "under +20%", with_bad < 1.2 * job)
    session = new_lu().session
    session.run("SET work_mem = '4MB'")
    few, many = (listing_megabytes(session, ids) for ids in (250_000, 1_000_000))
    report("listing ids", f"peak {few:.1f} MB for 250,000, {many:.1f} MB for a million", "under +2 MB", many < few + 2)


USUAL = (single, distant, batch, scale, memory, parallel, get, wide, load, clone, cancel, jobs, tasks, masking)
SECTIONS = {section.__name__: section for section in (*USUAL, load_scale)}


def main(names: list[str]) -> int:
    print(f"PostgreSQL {source().run('SHOW server_version')}, {source_customers()} customers. Times are medians.")
    if source_customers() != FULL_SIZE:
        print(f"The targets are meant for {FULL_SIZE} customers.")
    failed = []
    for name in names or [section.__name__ for section in USUAL]:
        print(f"\n{name}: ", end="")
        try:
            SECTIONS[name]()
        except Failure as failure:
            failed.append(name)
            print(f"  FAILED: {failure}")
    print(f"\n{verdicts.count(True)} targets met, {verdicts.count(False)} missed")
    print(f"Sections that failed: {' '.join(failed)}" if failed else "Every check of the rows passed.")
    return 1 if failed else 0


if __name__ == "__main__":
    if unknown := [name for name in sys.argv[1:] if name not in (*SECTIONS, "--check")]:
        sys.exit(f"There is no section {unknown[0]}. Choose from: {' '.join(SECTIONS)}")
    if "--check" not in sys.argv:
        sys.exit(main(sys.argv[1:]))
