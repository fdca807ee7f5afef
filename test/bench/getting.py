"""The section that times lu.get."""

from collections.abc import Callable

from measuring import medians, report, scaled
from servers import HERE, Failure, Session
from syncers import new_lu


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
