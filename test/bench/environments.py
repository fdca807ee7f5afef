"""The section that loads stored customers into an environment."""

from collections.abc import Callable, Iterable
from statistics import median

from measuring import contents, medians, report, scaled
from servers import HERE, LOOPBACK, Failure, Session, delay_proxy, source, source_port
from syncers import new_lu

BATCH = 200  # so many entities or copies share their round trips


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


def load_task(ids: Iterable[int], more: str = "") -> str:
    return f"SELECT * FROM lu.run_task('customer', 'load', ARRAY{list(ids)}, 'qa', sync_policy => 'never'{more})"


def copies(store: Session, environment: Session, ids: range, round_trips: Callable[[], int]) -> None:
    """The customer that is copied is the one whose number of rows is nearest to the average."""
    shared = int(environment.run("SELECT count(*) FROM crm.product"))
    average = (contents(store, "crm", checksum=False)[0] - shared) / len(ids)
    sizes = {}
    for id_ in ids[:20]:
        environment.run("TRUNCATE crm.customer CASCADE")
        store.run(load_task([id_]))
        sizes[id_] = contents(environment, "crm", checksum=False)[0] - shared
    copied = min(sizes, key=lambda id_: abs(sizes[id_] - average))
    trips: dict[str, int] = {}

    def timed(sql: str, rows: float) -> Callable[[int], float]:
        def run(_round: int) -> float:
            environment.run("TRUNCATE crm.customer CASCADE")
            store.run("SELECT lu.drop_environment('customer', 'qa'); SELECT lu.add_environment('customer', 'qa', 'qa')")
            round_trips()
            elapsed = store.time(sql)
            trips[sql] = round_trips()
            if contents(environment, "crm", checksum=False)[0] - shared != round(rows):
                raise Failure("the environment lacks rows")
            return elapsed

        return run

    many, one = load_task([copied], f", copies => {len(ids)}"), load_task([copied], ", copies => 1")
    ours, theirs = medians([timed(many, sizes[copied] * len(ids)), timed(load_task(ids), average * len(ids))], range(3))
    figures = f"{ours:.0f} ms for {sizes[copied]} rows each, others {theirs:.0f} ms for {average:.0f}"
    report(f"{len(ids)} copies", f"{figures}: {ours / theirs:.2f} times", "at most 1.5", ours <= 1.5 * theirs)
    timed(one, sizes[copied])(0)
    limit = trips[one] * -(-len(ids) // BATCH)
    report(
        "their round trips", f"{trips[many]}, and {trips[one]} for one copy", f"at most {limit}", trips[many] <= limit
    )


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
        copies(store, environment, ids, proxy.round_trips)
        environment.run("DROP OWNED BY tester")
