"""The section that times how soon a cancel ends a call."""

import socket
import time
from concurrent.futures import ThreadPoolExecutor

from databases import TARGET, crm_source, empty_target, prepare_lu
from measuring import report, scaled, source_customers
from servers import LOOPBACK, Failure, Session
from syncers import new_lu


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
    empty_target()
    prepare_lu(crm_source(source_customers()))
    for label, session, statement in (
        ("sync", new_lu().session, f"SELECT lu.sync('customer', ARRAY(SELECT generate_series(1, {customers})))"),
        ("load", Session(TARGET), "SELECT lu.load('prod', 'crm')"),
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
