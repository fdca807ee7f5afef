#include "jobs/status.hpp"

#include "jobs/kind.hpp"
#include "jobs/locks.hpp"
#include "jobs/pulse.hpp"
#include "jobs/runs.hpp"

namespace lu::jobs {
namespace {

using pg::Value;
using plan::JobState;

constexpr int64 max_measurement_age = 2 * USECS_PER_SEC;

bool has_supervisor() { return is_preloaded ? !RecoveryInProgress() : Lock(LockKind::supervisor).requests() > 0; }

// As the text of an array.
std::string running_chunks(const Job& job) {
  const std::vector<pg::Row> rows =
      query_extension(R"(
      SELECT ARRAY(SELECT objid FROM pg_locks
                   WHERE locktype = 'advisory' AND database = $1 AND classid::bigint = $2 AND objsubid = $3))",
                      {Value::of(MyDatabaseId), Value::of(job.id), Value::of(static_cast<int32>(LockKind::chunk))});
  return rows.front().front().text();
}

Value time_or_null(TimestampTz time) { return {TIMESTAMPTZOID, TimestampTzGetDatum(time), time == 0}; }

// A worker that is stopped, or busy with a long copy, measures nothing. That is when the figure matters most.
Value retained_bytes(const Job& job, const Status& status, const Pulse& pulse) {
  const std::unique_ptr<EndlessKind> kind = make_endless_kind(job, status.stored.spec);
  if (kind == nullptr) {
    return Value::null(INT8OID);
  }
  if (status.state == JobState::running && pulse.pid != 0 &&
      GetCurrentTimestamp() - pulse.measured_at < max_measurement_age) {
    return Value::of(pulse.retained_bytes);
  }
  const pg::RunAs owner(job.owner, "pg_catalog, pg_temp");
  const std::optional<int64> bytes = kind->measure_retained_bytes(pulse.pid != 0);
  return bytes ? Value::of(*bytes) : Value::null(INT8OID);
}

}  // namespace

void with_own_job(int64 id, std::string_view verb, pg::Outcome outcome, const std::function<void(const Job&)>& work) {
  const std::optional<Job> job = find_job(id);
  if (!job || !is_own(*job)) {
    return;
  }
  std::optional<Error> warning;
  try {
    pg::subtransaction([&] {
      work(*job);
      return outcome;
    });
  } catch (const pg::CaughtError& error) {
    if (error.sqlstate() == sqlstate::query_canceled || error.sqlstate().starts_with("53")) {
      throw;
    }
    warning = Error(sqlstate::warning, cat("cannot ", verb, " job ", id))
                  .with_detail(error.to_error().message)
                  .with_hint("If its tables have been altered, undo that or remove the job with lu.drop_job.");
  } catch (const Error& error) {
    warning = error;
  }
  // A job that was dropped meanwhile is not damaged.
  if (warning && find_job(id)) {
    pg::report(WARNING, *warning);
  }
}

// A supervisor may come or go just as the snapshot is taken, so it is looked for on both sides of that.
Status read_status(const Job& job) {
  const bool had_supervisor = has_supervisor();
  const pg::HeldSnapshot snapshot = pg::HeldSnapshot::latest();
  Status status{.stored = read_job(job, snapshot.get())};
  status.state = status.stored.state;
  const std::optional<Run> run = find_run(job.id, snapshot.get());
  if (run && (had_supervisor || has_supervisor())) {
    status.workers = std::min(Lock(LockKind::worker, job.id).requests(), run->workers);
    status.state = status.workers > 0 ? JobState::running : JobState::waiting;
    status.is_uncommitted = is_uncommitted(*run);
  } else if (plan::is_active(status.state)) {
    status.state = JobState::interrupted;
  }
  return status;
}

std::vector<pg::Row> summary_rows(int64 id) {
  std::vector<pg::Row> rows;
  with_own_job(id, "read", pg::Outcome::roll_back, [&](const Job& job) {
    const Status status = read_status(job);
    const Pulse pulse = read_pulse(job.id);
    const bool is_endless = make_endless_kind(job, status.stored.spec) != nullptr;
    const Value retained = retained_bytes(job, status, pulse);
    const pg::HeldSnapshot snapshot = pg::HeldSnapshot::latest();
    rows = query_job(job,
                     cat(R"(
        SELECT $1, kind::text, subject::text, $2::regrole, $3, total::bigint, done::bigint, failed::bigint,
               remaining::bigint, $4, round(rate::numeric, 1),
               CASE WHEN $3 = 'running' THEN make_interval(secs => ceil(remaining::float8 / rate::float8)) END,
               started_at::timestamptz, ended_at::timestamptz, sqlstate::text, reason::text,
               CASE WHEN $5 AND $3 NOT IN ('done', 'cancelled')
                    THEN clock_timestamp() - greatest(started_at, advanced_at, $6)::timestamptz END, $7
        FROM (SELECT *, total - done - failed AS remaining,
                     nullif(done + failed - resumed_with, 0) / nullif(extract(epoch FROM advanced_at - resumed_at), 0)
                     AS rate
              FROM )",
                         job.table(), " WHERE job = $1) AS stored"),
                     {Value::of(job.owner), Value::of(plan::name_of(status.state)), Value::of(status.workers),
                      Value::of(is_endless), time_or_null(pulse.as_of), retained},
                     snapshot.get());
  });
  return rows;
}

void store_item_rows(int64 id, Tuplestorestate* rows) {
  with_own_job(id, "read", pg::Outcome::roll_back, [&](const Job& job) {
    const std::string running = read_status(job).workers > 0 ? running_chunks(job) : "{}";
    const AsJobOwner as_owner(job);
    pg::query_into(rows, cat("SELECT item::text, CASE WHEN state::text = 'waiting' AND chunk = ANY ('", running,
                             "') THEN 'running' ELSE state::text END, sqlstate::text, error::text FROM ",
                             job.items_table(), " WHERE job = ", id, " ORDER BY number"));
  });
}

}  // namespace lu::jobs
