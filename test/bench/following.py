"""A follow of whole tables, against PostgreSQL's own subscription to the same publication, and one of a unit."""

import random
import secrets
import time
from collections import deque
from statistics import median

from databases import crm_source
from measuring import contents, in_turn, remark, report, rounds, scaled, source_customers
from servers import LOOPBACK, Failure, Session, cpu_seconds, source, source_port
from syncers import new_lu

FEED = "feed"
PASSWORD = secrets.token_hex()
UNIT_SOURCE = "followed_unit"
CHANGES_PER_SECOND = 100
TABLE = "CREATE TABLE item (id bigint PRIMARY KEY, amount numeric NOT NULL, note text, changed_at timestamptz)"
# The job's processes, and the sessions that they have on the source.
FOLLOWER = "SELECT string_agg(pid::text, ' ') FROM pg_stat_activity WHERE application_name LIKE 'lu_population%'"
WORKERS = """SELECT string_agg(pid::text, ' ') FROM pg_stat_activity
    WHERE datname = current_database() AND backend_type NOT IN ('client backend', 'autovacuum worker')"""


def feed_address(database: str) -> str:
    return f"host={LOOPBACK} port={source_port()} dbname={database} user=follower password={PASSWORD}"


def await_true(session: Session, query: str) -> None:
    deadline = time.monotonic() + 600
    while session.run(query) != "t":
        if time.monotonic() > deadline:
            raise Failure(f"waited in vain for {query}")
        time.sleep(0.005)


def fresh_database(name: str, port: int | None = None) -> Session:
    Session("postgres", port).run(f"DROP DATABASE IF EXISTS {name} (FORCE)")
    Session("postgres", port).run(f"CREATE DATABASE {name}")
    session = Session(name, port)
    session.run(TABLE)
    return session


class Peers:
    """Both have a lasting slot, and are stopped while a backlog is written."""

    def __init__(self, rows: int) -> None:
        self.source = fresh_database(FEED, source_port())
        self.source.run(f"""
            INSERT INTO item SELECT i, i, md5(i::text), now() FROM generate_series(0, {rows}) AS i;
            ANALYZE item; CREATE PUBLICATION lu FOR TABLE item""")
        self.follower = fresh_database("follower")
        self.follower.run(f"CREATE EXTENSION lu_population; SELECT lu.add_source('prod', '{feed_address(FEED)}')")
        self.job = self.follower.run("SELECT lu.start_follow('prod', 'lu', schema => 'public', slot => 'follower')")
        self.follower.run(f"SELECT lu.catch_up({self.job})")
        self.subscriber = fresh_database("subscriber")
        self.subscriber.run(f"CREATE SUBSCRIPTION peer CONNECTION '{feed_address(FEED)}' PUBLICATION lu")
        await_true(self.subscriber, "SELECT srsubstate = 'r' FROM pg_subscription_rel")

    def stop(self) -> None:
        self.follower.run(f"SELECT lu.pause_job({self.job})")
        self.subscriber.run("ALTER SUBSCRIPTION peer DISABLE")
        await_true(self.source, "SELECT NOT bool_or(active) FROM pg_replication_slots")

    def close(self) -> None:
        self.follower.run(f"SELECT lu.cancel_job({self.job})")
        self.subscriber.run("DROP SUBSCRIPTION peer")

    def drain_follow(self, _mark: str) -> float:
        return self.follower.time(f"SELECT lu.resume_job({self.job})") + self.follower.time(
            f"SELECT lu.catch_up({self.job})"
        )

    def drain_subscription(self, mark: str) -> float:
        """From the start of its worker, for which the launcher may wait some seconds."""
        self.subscriber.run("ALTER SUBSCRIPTION peer ENABLE")
        await_true(self.subscriber, "SELECT pid IS NOT NULL FROM pg_stat_subscription")
        started = time.perf_counter()
        await_true(self.subscriber, f"SELECT amount = {mark} FROM item WHERE id = 0")
        return 1000 * (time.perf_counter() - started)

    def seconds_to_drain(self, backlog: str, round_number: int) -> list[float]:
        self.stop()
        self.source.run("SET synchronous_commit = off")
        self.source.run(backlog)
        self.source.run("RESET synchronous_commit")
        mark = self.source.run("UPDATE item SET amount = amount + 1 WHERE id = 0 RETURNING amount")
        seconds = [0.0, 0.0]
        for index in in_turn(2, round_number):
            seconds[index] = (self.drain_follow, self.drain_subscription)[index](mark) / 1000
        if len({contents(each, "public") for each in (self.source, self.follower, self.subscriber)}) != 1:
            raise Failure("a follow and a subscription must leave the source's rows")
        return seconds


def cpu_by_process(session: Session, query: str) -> dict[str, float]:
    return {pid: cpu_seconds(int(pid)) for pid in session.run(query).split()}


def cpu_since(before: dict[str, float], session: Session, query: str) -> float:
    """An idle reader may have left meanwhile."""
    return sum(now - before.get(pid, 0) for pid, now in cpu_by_process(session, query).items())


def idle_share(session: Session, seconds: float) -> float:
    before = cpu_by_process(session, FOLLOWER)
    time.sleep(seconds)
    return cpu_since(before, session, FOLLOWER) / seconds


def follow_tables() -> None:
    changed = scaled(100_000)
    print(f"{changed} updates in a table of {5 * changed} rows, against a subscription, {rounds(3)} rounds")
    update = "UPDATE item SET amount = amount + 1, changed_at = now() WHERE id"
    backlogs = {
        "one-row transactions": (
            f"DO $$ BEGIN FOR i IN 1..{changed} LOOP {update} = 5 * i; COMMIT; END LOOP; END $$",
            2,
        ),
        "one transaction": (f"{update} % 5 = 1 AND id > 0", 1),
    }
    peers = Peers(5 * changed)
    try:
        for label, (backlog, target) in backlogs.items():
            times = [peers.seconds_to_drain(backlog, round_number) for round_number in range(rounds(3))]
            ours, theirs = (median(each) for each in zip(*times, strict=True))
            figures = f"follow {ours:.2f} s, subscription {theirs:.2f} s: {theirs / ours:.2f} times"
            report(label, figures, f"{target} or more", theirs >= target * ours)
        time.sleep(2)
        share = idle_share(peers.follower, 10)
        report("idle", f"{share:.2%} of a core, with the supervisor", "under 1%", share < 0.01)
        remark("idle, on the source", f"{idle_share(peers.source, 10):.2%} of a core")
    finally:
        peers.close()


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
    source().run(f"DROP DATABASE IF EXISTS {UNIT_SOURCE} (FORCE)")
    source().run(f"CREATE DATABASE {UNIT_SOURCE} TEMPLATE {crm_source(source_customers())} STRATEGY file_copy")
    writer = Session(UNIT_SOURCE, source_port())
    writer.run("CREATE PUBLICATION lu FOR ALL TABLES")
    lu = new_lu(database=UNIT_SOURCE)
    target = lu.session
    target.run(f"SELECT lu.add_source('prod', '{feed_address(UNIT_SOURCE)}')")
    changes = max(CHANGES_PER_SECOND, scaled(1000))
    few, many = scaled(1000), scaled(10_000)
    lag: dict[int, float] = {}
    cpu: dict[int, float] = {}
    for stored in few, many:
        lu.sync(range(1, stored + 1))
        target.run("VACUUM ANALYZE")
        job = target.run("SELECT lu.start_follow('prod', publication => 'lu', unit => 'customer')")
        target.run(f"SELECT lu.catch_up({job})")
        before = cpu_by_process(target, WORKERS)
        lag[stored] = median(lags(writer, target, stored, changes))
        cpu[stored] = 1000 * cpu_since(before, target, WORKERS) / changes
        target.run(f"SELECT lu.end_follow({job})")
    if target.run("SELECT bool_and(equal) FROM lu.compare('prod', unit => 'customer')") != "t":
        raise Failure("the followed customers differ from the source's")
    figures = f"median lag {lag[many]:.0f} ms at {CHANGES_PER_SECOND} changes a second"
    report(f"{many} stored customers", figures, "under 250 ms", lag[many] < 250)
    figures = f"{cpu[many]:.2f} ms of CPU, and {cpu[few]:.2f} ms with {few} stored"
    report("a change to one of them", figures, "at most 1.5 times", cpu[many] <= 1.5 * cpu[few])
    source().run(f"DROP DATABASE {UNIT_SOURCE} (FORCE)")


def follow() -> None:
    source().run(f"""
        DROP ROLE IF EXISTS follower;
        CREATE ROLE follower LOGIN REPLICATION PASSWORD '{PASSWORD}' IN ROLE pg_read_all_data""")
    follow_tables()
    follow_unit()
