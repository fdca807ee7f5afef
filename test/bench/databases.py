"""The databases on the source server that are copied whole, and the one on the target server that receives them."""

import functools

from measuring import FULL_SIZE, contents, source_customers
from servers import (
    HERE,
    LOOPBACK,
    Failure,
    Session,
    shell,
    source,
    source_port,
)

TARGET = "loaded"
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
    "shipment": ("shipment_id", "shipped_at = shipped_at + interval '1 s'"),
}


def _source_database(name: str, schema: str, variable: str, *files: str) -> str:
    """Servers that stay up keep it from run to run."""
    if not source().run(f"SELECT 1 FROM pg_database WHERE datname = '{name}'"):
        source().run("DROP DATABASE IF EXISTS unfinished")
        source().run("CREATE DATABASE unfinished")
        grants = f"""GRANT USAGE ON SCHEMA {schema} TO reader; GRANT SELECT ON ALL TABLES IN SCHEMA {schema} TO reader;
                     GRANT SELECT ON ALL SEQUENCES IN SCHEMA {schema} TO reader"""
        shell(
            'psql -Xq -v ON_ERROR_STOP=1 -d unfinished "$@" -c CHECKPOINT',
            f"--port={source_port()}",
            f"--set={variable}",
            *(f"--file={HERE / file}" for file in files),
            f"--command={grants}",
        )
        source().run(f"ALTER DATABASE unfinished RENAME TO {name}")
    return name


def crm_source(customers: int) -> str:
    """The name of a database that holds nothing but the schema crm. run.sh makes the one of the usual size."""
    return _source_database(f"crm_{customers}", "crm", f"customers={customers}", "crm_schema.sql", "crm_data.sql")


def shape_source(shape: str) -> str:
    """The name of a database with the tables of a file in shapes/, in schema public."""
    return _source_database(shape, "public", f"scale={source_customers() / FULL_SIZE}", f"shapes/{shape}.sql")


def rails_source(accounts: int) -> str:
    return _source_database(f"rails_{accounts}", "public", f"accounts={accounts}", "rails.sql")


def source_uri(database: str) -> str:
    return f"postgres://reader@{LOOPBACK}:{source_port()}/{database}"


def empty_target() -> None:
    admin = Session("postgres")
    admin.run(f"DROP DATABASE IF EXISTS {TARGET} (FORCE)")
    admin.run(f"CREATE DATABASE {TARGET}")
    admin.run("CHECKPOINT")


def prepare_lu(database: str) -> None:
    shell(
        """pg_dump --schema-only --no-owner --no-privileges "$1" |
               psql -Xq -v ON_ERROR_STOP=1 -d "$2" -v host="$3" -v port="$4" -v dbname="$5" \
                   -f "$6/lu_setup.sql" -f -""",
        source_uri(database),
        TARGET,
        LOOPBACK,
        str(source_port()),
        database,
        str(HERE),
    )


def readiness(session: Session, schema: str) -> str:
    """How many valid indexes, validated foreign keys and analyzed tables the schema has."""
    return session.run(f"""
        SELECT ROW((SELECT count(*) FROM pg_index JOIN pg_class c ON c.oid = indrelid
                    WHERE indisvalid AND relnamespace = '{schema}'::regnamespace),
                   (SELECT count(*) FROM pg_constraint
                    WHERE contype = 'f' AND convalidated AND connamespace = '{schema}'::regnamespace),
                   (SELECT count(DISTINCT tablename) FROM pg_stats JOIN pg_tables USING (schemaname, tablename)
                    WHERE schemaname = '{schema}' AND NOT inherited))""")


@functools.cache
def source_contents(database: str, schema: str, checksum: bool) -> tuple[int, int]:
    return contents(Session(database, source_port()), schema, checksum=checksum)


def check_loaded(database: str, schema: str = "crm", *, checksum: bool = True) -> None:
    original, copy = Session(database, source_port()), Session(TARGET)
    if contents(copy, schema, checksum=checksum) != source_contents(database, schema, checksum):
        raise Failure("the target's rows differ from the source's")
    if (found := readiness(copy, schema)) != (expected := readiness(original, schema)):
        raise Failure(f"expected {expected} indexes, foreign keys and analyzed tables, found {found}")
