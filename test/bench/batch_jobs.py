"""The section that syncs customers as a job."""

import time
from statistics import median

from measuring import in_turn, report, scaled, source_customers
from servers import Failure, Session, private_megabytes
from syncers import Method, check_rows, new_lu


def run_job(session: Session, arguments: str) -> tuple[float, int]:
    """Returns the milliseconds from the start of a batch to its end, and how many of its items failed."""
    started = time.perf_counter()
    job = session.run(f"SELECT lu.start_batch('customer', {arguments}, workers => 2, chunk_size => {scaled(500)})")
    failed = int(session.run(f"SELECT failed FROM lu.wait_for_job({job})"))
    return 1000 * (time.perf_counter() - started), failed


def batch_times(customers: int) -> list[float]:
    """The medians for one caller, for a job, and for a job in which three ids are missing and three break a check."""
    ids = f"id_query => 'SELECT generate_series(1, {customers})'"

    def by_caller(lu: Method) -> tuple[float, int]:
        step = scaled(2000)
        every = range(1, customers + 1)
        return sum(lu.sync(every[start : start + step]) for start in range(0, customers, step)), 0

    def with_bad_ids(lu: Method) -> tuple[float, int]:
        bad = ", ".join(str(customers * quarter // 4) for quarter in (1, 2, 3))
        lu.session.run(f"ALTER TABLE crm.ticket ADD CHECK (customer_id NOT IN ({bad}))")
        return run_job(lu.session, f"id_query => 'SELECT generate_series(-2, {customers})'")

    methods = by_caller, lambda lu: run_job(lu.session, ids), with_bad_ids
    times: list[list[float]] = [[] for _ in methods]
    for round_number in range(3):
        for index in in_turn(len(methods), round_number):
            lu = new_lu()
            lu.session.run("CHECKPOINT")
            milliseconds, failed = methods[index](lu)
            times[index].append(milliseconds)
            if failed != (6 if methods[index] is with_bad_ids else 0):
                raise Failure(f"{failed} items failed")
            check_rows(customers - failed // 2, lu)
    return [median(each) for each in times]


def listing_megabytes(session: Session, ids: int) -> float:
    """The peak private memory of a job's worker, until it has listed so many ids."""
    job = session.run(
        f"SELECT lu.start_batch('customer', id_query => 'SELECT generate_series(-{ids}, -1)', workers => 1)"
    )
    worker = f"SELECT pid FROM pg_stat_activity WHERE application_name = 'lu_population job {job}'"
    peak = 0.0
    while not session.run(f"SELECT total FROM lu.jobs WHERE job = {job}"):
        if session.run(f"SELECT reason FROM lu.jobs WHERE job = {job}"):
            raise Failure("the job could not list its ids")
        if pid := session.run(worker):
            peak = max(peak, private_megabytes(int(pid)))
        time.sleep(0.005)
    session.run(f"SELECT lu.cancel_job({job})")
    return peak


def jobs() -> None:
    customers = source_customers() - 10  # the last ten warm each database up
    print(f"{customers} customers as a job with 2 workers, and from one caller in calls of {scaled(2000)}, 3 rounds")
    caller, job, with_bad = batch_times(customers)
    figures = f"job {job:.0f} ms, caller {caller:.0f} ms: {caller / job:.2f} times"
    report("first sync", figures, "at least 1", job <= caller)
    report("6 bad ids", f"{with_bad:.0f} ms: {with_bad / job - 1:+.0%}", "under +20%", with_bad < 1.2 * job)
    session = new_lu().session
    session.run("SET work_mem = '4MB'")
    few, many = (listing_megabytes(session, ids) for ids in (250_000, 1_000_000))
    report("listing ids", f"peak {few:.1f} MB for 250,000, {many:.1f} MB for a million", "under +2 MB", many < few + 2)
