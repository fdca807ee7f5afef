"""The section that times each call on entities, small and large, with uuid and text keys."""

from collections.abc import Iterator

from cloning import with_source
from databases import empty_target, shape_source
from measuring import report, scaled
from servers import Failure, Session, source_port


def expect(session: Session, query: str, expected: int) -> None:
    if (found := int(session.run(query))) != expected:
        raise Failure(f"expected {expected} from {query}, found {found}")


def timed_calls(database: str, count: int) -> Iterator[tuple[str, float]]:
    empty_target()
    session = with_source(database)
    session.run("SELECT lu.clone('prod', rows => false)")
    session.run("SELECT lu.create_unit('account', 'account', source => 'prod')")
    chosen = f"SELECT account_id FROM account ORDER BY 1 LIMIT {count}"
    ids = Session(database, source_port()).run(f"SELECT quote_literal(ARRAY({chosen})) || '::uuid[]'")
    session.run(f"SELECT lu.sync('account', ({ids})[1], dry_run => true)")

    yield "first sync", session.time(f"SELECT * FROM lu.sync('account', {ids})")
    expect(session, "SELECT count(*) FROM account", count)
    yield "refresh", session.time("SELECT * FROM lu.refresh('account')")
    yield "compare", session.time("SELECT * FROM lu.compare('prod', unit => 'account')")
    yield "get", session.time("SELECT count(lu.get('account', account_id, 'off')) FROM account")
    extract = f"SELECT * FROM lu.run_task('account', 'extract', {ids}, version => 'v1', sync_policy => 'never')"
    yield "extract a version", session.time(extract)
    expect(session, "SELECT entities FROM lu.versions", count)
    yield "generate", session.time(f"SELECT * FROM lu.run_task('account', 'generate', count => {count}, seed => 1)")
    expect(session, "SELECT count(*) FROM account", 2 * count)
    yield "delete", session.time(f"SELECT * FROM lu.delete_instance('account', {ids})")
    expect(session, "SELECT count(*) FROM account", count)


def entities() -> None:
    database = shape_source("keys")
    sizes = 1, scaled(2000), 10 * scaled(2000)
    print(f"Each call on {sizes[0]}, {sizes[1]} and {sizes[2]} accounts of the shape keys")
    one, small, large = (dict(timed_calls(database, size)) for size in sizes)
    for call, milliseconds in large.items():
        growth = milliseconds / small[call]
        figures = f"{one[call]:.1f} ms, {small[call]:.0f} ms and {milliseconds:.0f} ms: {growth:.1f} times as long"
        report(call, figures, "at most 13", growth <= 13)
