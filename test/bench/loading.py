"""The sections that show how a load grows with the catalog and with the rows."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from databases import TARGET, check_loaded, crm_source, empty_target, prepare_lu
from measuring import medians, report, source_customers
from servers import Session, new_database, private_megabytes, source, source_port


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


def planning() -> None:
    print("lu.load_plan of a few tables, in a database with many, 50 calls")

    def planner(tables: int) -> Callable[[int], float]:
        session = among_tables(tables)
        return lambda _: session.time("SELECT * FROM lu.load_plan('prod', tables => '{t0, t1, t2}')")

    few, many = medians([planner(10), planner(10_000)], range(50))
    figures = f"among 10,000 {many:.2f} ms, among 10 {few:.2f} ms: {many / few:.2f} times as long"
    report("3 tables", figures, "at most 1.5", many / few <= 1.5)


def watched(load: str) -> tuple[float, float, float]:
    """Runs a load. Returns its seconds, and the peak megabytes of its backend and of its largest worker."""
    session, watcher = Session(TARGET), Session(TARGET)
    session.run("SET maintenance_work_mem = '64MB'")  # index builds take what it gives them
    workers = """SELECT string_agg(pid::text, ' ') FROM pg_stat_activity
                 WHERE backend_type IN ('lu_population worker', 'parallel worker')"""
    backend_peak = worker_peak = 0.0
    with ThreadPoolExecutor() as pool:
        call = pool.submit(session.time, load)
        while not call.done():
            backend_peak = max(backend_peak, session.private_megabytes())
            for pid in watcher.run(workers).split():
                with suppress(FileNotFoundError, ProcessLookupError):
                    worker_peak = max(worker_peak, private_megabytes(int(pid)))
            time.sleep(0.02)
        return call.result() / 1000, backend_peak, worker_peak


def watch_each_mode(customers: int) -> dict[str, tuple[float, float, float]]:
    database = crm_source(customers)
    empty_target()
    prepare_lu(database)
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
        Session(TARGET).run(preparation)
        Session(TARGET).run("CHECKPOINT")  # or only the larger load would meet one, and write whole pages
        results[mode] = watched(f"SELECT * FROM lu.load('prod', 'crm', when_not_empty => '{mode}')")
        if mode == "append":
            Session(TARGET).run("""
                DELETE FROM crm.order_item WHERE item_id = 0; DELETE FROM crm.sales_order WHERE order_id = 0;
                DELETE FROM crm.product WHERE product_id = 0; DELETE FROM crm.customer WHERE customer_id = 0;
                ANALYZE crm.order_item, crm.sales_order, crm.product, crm.customer""")
        check_loaded(database)
    return results


def load_scale() -> None:
    sizes = source_customers(), 10 * source_customers()
    print(f"A load of {sizes[1]} customers against {sizes[0]}, for each when_not_empty; the smaller before and after")
    crm_source(sizes[1])
    before, large, after = map(watch_each_mode, (*sizes, sizes[0]))
    for mode, (seconds, *_) in large.items():
        small = (before[mode][0] + after[mode][0]) / 2
        figures = f"{seconds:.1f} s against {small:.1f} s: {seconds / small:.1f} times as long"
        report(f"'{mode}'", figures, "at most 13", seconds / small <= 13)
        backend, worker = (max(run[mode][i] for run in (before, large, after)) for i in (1, 2))
        report("", f"peak {backend:.0f} MB, of a worker {worker:.0f} MB", "under 256 MB", max(backend, worker) < 256)
