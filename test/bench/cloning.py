"""Ways to clone a database, and to compare and mirror the clone."""

import functools

from loading import TARGET, shell, source_uri
from servers import LOOPBACK, Failure, Session, delay_proxy, source, source_port

SMALL_TABLES = 600
COMPARE = "SELECT count(*) FILTER (WHERE equal) || ' of ' || count(*) FROM lu.compare('prod')"
# For each table of crm, its key and a change of one column.
PARENTS = {
    "product": ("product_id", "name = name || '!'"),
    "customer": ("customer_id", "full_name = full_name || '!'"),
    "sales_order": ("order_id", "total = total + 1"),
    "ticket": ("ticket_id", "is_open = NOT is_open"),
    "order_item": ("item_id", "quantity = quantity + 1"),
}
LEAVES = {
    "address": ("address_id", "city = city || '!'"),
    "payment": ("payment_id", "amount = amount + 1"),
    "ticket_message": ("message_id", "body = body || '!'"),
    "shipment": ("shipment_id", "details = '{}'"),
}


def with_clone(database: str, _folder: str) -> None:
    session = Session(TARGET)
    session.run("CREATE EXTENSION lu_population")
    session.run(f"SELECT lu.add_source('prod', '{source_uri(database)}')")
    session.run("SELECT * FROM lu.clone('prod')")


def with_pipeline(database: str, _folder: str) -> None:
    shell(
        """pg_dump --no-owner --no-privileges "$1" | psql -Xq -v ON_ERROR_STOP=1 -d "$2" """,
        source_uri(database),
        TARGET,
    )


@functools.cache
def small_tables_source() -> str:
    """The name of a database on the source server with tables of 100 rows. Most reference the one before."""
    name = f"small_{SMALL_TABLES}"
    source().run(f"DROP DATABASE IF EXISTS {name} (FORCE)")
    source().run(f"CREATE DATABASE {name}")
    session = Session(name, source_port())
    session.run("SET synchronous_commit = off")
    for number in range(SMALL_TABLES):
        key = f"REFERENCES t{number - 1}" if number % 10 else ""
        session.run(f"""
            CREATE TABLE t{number} (id int PRIMARY KEY, parent int {key}, note text NOT NULL);
            INSERT INTO t{number} SELECT id, id, md5(id::text) FROM generate_series(1, 100) AS id""")
    session.run("GRANT SELECT ON ALL TABLES IN SCHEMA public TO reader")
    session.run("VACUUM ANALYZE")
    return name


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


def seconds_to_mirror() -> float:
    expected = change_one_percent()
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
