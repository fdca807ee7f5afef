"""The section that takes one account from a Rails-style schema of 800 tables with no foreign keys."""

from statistics import median

from databases import TARGET, empty_target, rails_source, source_uri
from measuring import contents, remark, report, rounds, scaled
from servers import Failure, Session

OWNED_TABLES = 779  # those with a column created_at


def follow_suggestions(function: str) -> None:
    """Times the suggester in a new session, and runs its statements."""
    session = Session(TARGET)
    seconds = session.time(f"CREATE TEMP TABLE suggested AS SELECT statement FROM lu.{function}('prod')") / 1000
    count = session.run("SELECT count(statement) FROM suggested")
    report(f"lu.{function}", f"{seconds:.2f} s for {count} statements", "under 10 s", seconds < 10)
    statements = session.run("SELECT string_agg(statement, E'\\n') FROM suggested")
    remark("running them", f"{session.time(statements) / 1000:.2f} s")


def rails() -> None:
    accounts = scaled(1000)
    print(f"800 tables with no foreign keys and {accounts} accounts, {rounds(5)} syncs of one account")
    database = rails_source(accounts)
    empty_target()
    session = Session(TARGET)
    session.run("CREATE EXTENSION lu_population")
    session.run(f"SELECT lu.add_source('prod', '{source_uri(database)}')")
    session.run("SELECT lu.clone('prod', rows => false)")
    follow_suggestions("suggest_keys")
    follow_suggestions("suggest_masks")
    milliseconds = session.time("SELECT lu.create_unit('account', 'accounts', source => 'prod')")
    remark("lu.create_unit", f"{milliseconds / 1000:.2f} s")

    ids = range(1, min(rounds(5), accounts) + 1)
    seconds = median(Session(TARGET).time(f"SELECT lu.sync('account', {id_})") for id_ in ids) / 1000
    report("lu.sync", f"{seconds:.2f} s for a new account, as a session's first call", "under 1 s", seconds < 1)
    owned = contents(session, "public", "to_jsonb(t) ? ''created_at''", checksum=False)[0]
    if owned != OWNED_TABLES * len(ids):
        raise Failure(f"the accounts have {OWNED_TABLES * len(ids)} rows, and {owned} arrived")
    if session.run("SELECT count(*) FROM accounts WHERE email LIKE '%@mail.test'") != "0":
        raise Failure("the accounts' emails are not masked")
