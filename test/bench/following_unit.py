"""The part of the section `follow` that keeps stored customers live."""

import random
import time
from collections import deque
from statistics import median

from databases import crm_source
from measuring import report, scaled, source_customers
from servers import Failure, Session, cpu_seconds, source, source_port
from syncers import new_lu

CHANGES_PER_SECOND = 100
DATABASE = "followed_unit"


def follower_cpu(target: Session) -> float:
    pids = target.run("""
        SELECT string_agg(pid::text, ' ') FROM pg_stat_activity
        WHERE datname = current_database() AND backend_type NOT IN ('client backend', 'autovacuum worker')""")
    return sum(cpu_seconds(int(pid)) for pid in pids.split())


def lags(writer: Session, target: Session, stored: int, changes: int) -> list[float]:
    """Changes an item of a random stored customer at a steady rate. Returns the milliseconds until each is seen."""
    choose = random.Random(stored)
    found: list[float] = []
    pending: deque[tuple[int, str, float]] = deque()
    started = time.perf_counter()
    while len(found) < changes:
        made = len(found) + len(pending)
        if made < changes and time.perf_counter() >= started + made / CHANGES_PER_SECOND:
            item = choose.randint(1, stored)  # the first items are those of the customers with the same ids
            quantity = writer.run(
                f"UPDATE crm.order_item SET quantity = quantity + 1 WHERE item_id = {item} RETURNING quantity"
            )
            pending.append((item, quantity, time.perf_counter()))
        elif (
            pending
            and target.run(f"SELECT quantity >= {pending[0][1]} FROM crm.order_item WHERE item_id = {pending[0][0]}")
            == "t"
        ):
            found.append(1000 * (time.perf_counter() - pending.popleft()[2]))
        elif pending and time.perf_counter() - pending[0][2] > 60:
            raise Failure("a change has not arrived within a minute")
        else:
            time.sleep(0.002)
    return found


def follow_unit() -> None:
    source().run(f"DROP DATABASE IF EXISTS {DATABASE} (FORCE)")
    source().run(f"CREATE DATABASE {DATABASE} TEMPLATE {crm_source(source_customers())} STRATEGY file_copy")
    writer = Session(DATABASE, source_port())
    writer.run("CREATE PUBLICATION lu FOR ALL TABLES")
    lu = new_lu(database=DATABASE)
    target = lu.session
    changes = max(CHANGES_PER_SECOND, scaled(1000))
    few, many = scaled(1000), scaled(10_000)
    lag: dict[int, float] = {}
    cpu: dict[int, float] = {}
    for stored in few, many:
        lu.sync(range(1, stored + 1))
        target.run("VACUUM ANALYZE")
        job = target.run("SELECT lu.start_follow('prod', publication => 'lu', unit => 'customer')")
        target.run(f"SELECT lu.catch_up({job})")
        before = follower_cpu(target)
        lag[stored] = median(lags(writer, target, stored, changes))
        cpu[stored] = 1000 * (follower_cpu(target) - before) / changes
        target.run(f"SELECT lu.end_follow({job})")
    if target.run("SELECT bool_and(equal) FROM lu.compare('prod', unit => 'customer')") != "t":
        raise Failure("the followed customers differ from the source's")
    figures = f"median lag {lag[many]:.0f} ms at {CHANGES_PER_SECOND} changes a second"
    report(f"{many} stored customers", figures, "under 250 ms", lag[many] < 250)
    figures = f"{cpu[many]:.2f} ms of CPU, and {cpu[few]:.2f} ms with {few} stored"
    report("a change to one of them", figures, "at most 1.5 times", cpu[many] <= 1.5 * cpu[few])
    source().run(f"DROP DATABASE {DATABASE} (FORCE)")
