"""lu.sync and the postgres_fdw baseline, each ready to sync customers into a database of its own."""

from collections.abc import Iterable
from dataclasses import dataclass

from measuring import contents, source_customers
from servers import Failure, Session, new_database, source_port

ROWS_PER_CUSTOMER = 100
PRODUCTS = 1000
PHASES = ("first sync", "unchanged re-sync")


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


def new_lu(port: int | None = None, database: str = "postgres") -> Method:
    session = new_database("lu", port or source_port(), "crm_schema.sql", "lu_setup.sql", source_database=database)
    session.run("""
        IMPORT FOREIGN SCHEMA crm LIMIT TO (product) FROM SERVER prod INTO public;
        INSERT INTO crm.product TABLE public.product;
        DROP FOREIGN TABLE public.product""")
    session.run("SELECT lu.create_unit('customer', 'crm.customer', source => 'prod')")
    return Method(session, "SELECT * FROM lu.sync('customer', {})").warmed()


def new_baseline(port: int | None = None, database: str = "postgres") -> Method:
    session = new_database("fdw", port or source_port(), "crm_schema.sql", "fdw_baseline.sql", source_database=database)
    return Method(session, "SELECT fdw_sync_customers({})").warmed()


def check_rows(customers: int, *methods: Method) -> None:
    """The methods must have left the same rows, and as many as these customers and the ten of the warm-up have."""
    found = {contents(method.session, "crm") for method in methods}
    expected = (customers + 10) * ROWS_PER_CUSTOMER + PRODUCTS
    if len(found) != 1 or min(found)[0] != expected:
        raise Failure(f"expected the same {expected} rows in each target; the counts and checksums are {found}")
