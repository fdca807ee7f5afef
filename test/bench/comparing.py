"""The section that compares and mirrors a loaded schema."""

from statistics import median

from databases import LEAVES, PARENTS, TARGET, check_loaded, crm_source, empty_target, prepare_lu
from measuring import report, rounds, source_customers
from servers import LOOPBACK, Failure, Session, delay_proxy

COMPARE = "SELECT count(*) FILTER (WHERE equal) || ' of ' || count(*) FROM lu.compare('prod')"


def seconds_to_compare() -> float:
    """In a new session, as the load is."""
    session = Session(TARGET)
    milliseconds = session.time(f"CREATE TEMP TABLE verdict AS {COMPARE}")
    if (found := session.run("TABLE verdict")) != "9 of 9":
        raise Failure(f"lu.compare finds {found} tables equal")
    return milliseconds / 1000


def change_one_percent() -> str:
    """Changes every hundredth row of the target. Returns what a mirror must insert, update and delete."""
    session = Session(TARGET)

    def count(statement: str) -> int:
        return int(session.run(f"WITH changed AS ({statement} RETURNING 1) SELECT count(*) FROM changed"))

    lost = surplus = 0
    changed = sum(count(f"UPDATE crm.{table} SET {to} WHERE {key} % 100 = 0") for table, (key, to) in PARENTS.items())
    for table, (key, to) in LEAVES.items():
        changed += count(f"UPDATE crm.{table} SET {to} WHERE {key} % 300 = 0")
        lost += count(f"DELETE FROM crm.{table} WHERE {key} % 300 = 100")
        surplus += count(f"""
            INSERT INTO crm.{table} SELECT copy.*
            FROM crm.{table} AS t, jsonb_populate_record(t, jsonb_build_object('{key}', -t.{key})) AS copy
            WHERE t.{key} % 300 = 200""")
    return f"({lost},{changed},{surplus})"


def seconds_to_mirror(expected: str) -> float:
    session = Session(TARGET)
    session.run("CHECKPOINT")
    milliseconds = session.time("""
        CREATE TEMP TABLE written AS SELECT * FROM lu.load('prod', 'crm', when_not_empty => 'mirror')""")
    if (found := session.run("SELECT (sum(inserted), sum(updated), sum(deleted)) FROM written")) != expected:
        raise Failure(f"a mirror must insert, update and delete {expected} rows, and reports {found}")
    return milliseconds / 1000


def bytes_moved(database: str, statement: str) -> int:
    """In both directions, between the target and the source."""
    session = Session(TARGET)
    with delay_proxy(0) as proxy:
        session.run(f"SELECT lu.add_source('prod', 'postgres://reader@{LOOPBACK}:{proxy.port}/{database}')")
        proxy.bytes_moved()
        session.run(statement)
        return proxy.bytes_moved()


def compare() -> None:
    print(f"{source_customers()} customers compared and mirrored, against a load of them, {rounds(3)} rounds")
    database = crm_source(source_customers())
    load_all = "SELECT * FROM lu.load('prod', 'crm', when_not_empty => 'replace')"
    times = []
    for _ in range(rounds(3)):
        empty_target()
        prepare_lu(database)
        loaded = Session(TARGET).time(load_all) / 1000
        times.append(
            (loaded, seconds_to_compare(), seconds_to_mirror("(0,0,0)"), seconds_to_mirror(change_one_percent()))
        )
        check_loaded(database)
    loaded, compared, unchanged, mirrored = (median(each) for each in zip(*times, strict=True))
    figures = f"lu.compare {compared:.2f} s, lu.load {loaded:.2f} s: {compared / loaded:.0%}"
    report("compare", figures, "under 50%", compared < loaded / 2)
    few, many = (bytes_moved(database, statement) for statement in (COMPARE, load_all))
    figures = f"lu.compare {few / 1000:.0f} kB, lu.load {many / 1000:.0f} kB: {few / many:.3%}"
    report("its bytes", figures, "under 1%", few < many / 100)
    figures = f"mirror {unchanged:.2f} s, lu.load {loaded:.2f} s: {unchanged / loaded:.0%}"
    report("mirror, unchanged", figures, "under 50%", unchanged < loaded / 2)
    figures = f"mirror {mirrored:.2f} s, lu.load {loaded:.2f} s: {loaded / mirrored:.2f} times"
    report("mirror, 1% changed", figures, "over 1", mirrored < loaded)
