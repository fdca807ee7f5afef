#include "jobs/status.hpp"

#include "jobs/locks.hpp"
#include "jobs/runs.hpp"

extern "C" {
#include "access/xlog.h"
}

namespace lu::jobs {
namespace {

using pg::Value;
using plan::JobState;

bool has_supervisor() { return is_preloaded ? !RecoveryInProgress() : !holders(Signal::supervisor).empty(); }

// Gives the locks back, so that a view can read any number of jobs.
void peek(int64 id, const std::function<void(const Job&)>& read) {
  const std::optional<Job> job = find_own_job(id);
  if (!job) {
    return;
  }
  try {
    pg::subtransaction([&] {
      read(*job);
      return pg::Outcome::roll_back;
    });
  } catch (const pg::CaughtError& error) {
    if (error.sqlstate() == sqlstate::query_canceled || error.sqlstate().starts_with("53")) {
      throw;
    }
    if (find_job(id)) {
      pg::report(WARNING, Error(sqlstate::warning, cat("cannot read job ", id))
                              .with_detail(error.to_error().message)
                              .with_hint("Remove it with lu.drop_job."));
    }
  } catch (const Error& error) {
    pg::report(WARNING, error);
  }
}

}  // namespace

// A supervisor may come or go just as the snapshot is taken, so it is looked for on both sides of that.
Status read_status(const Job& job) {
  const bool had_supervisor = has_supervisor();
  const pg::HeldSnapshot snapshot = pg::HeldSnapshot::latest();
  Status status{.stored = read_job(job, snapshot.get())};
  status.state = status.stored.state;
  const std::optional<Run> run = find_run(job.id, snapshot.get());
  if (run && (had_supervisor || has_supervisor())) {
    status.workers = static_cast<int>(holders(Signal::worker, job.id).size());
    status.state = status.workers > 0 ? JobState::running : JobState::waiting;
    status.is_uncommitted = is_uncommitted(*run);
  } else if (plan::is_active(status.state)) {
    status.state = JobState::interrupted;
  }
  return status;
}

std::vector<pg::Row> summary_rows(int64 id) {
  std::vector<pg::Row> rows;
  peek(id, [&](const Job& job) {
    const Status status = read_status(job);
    const pg::HeldSnapshot snapshot = pg::HeldSnapshot::latest();
    rows = query_as_owner(
        job,
        cat(R"(
        SELECT $1, kind::text, subject::text, $2::regrole, $3, total::bigint, done::bigint, failed::bigint,
               remaining::bigint, $4, round(rate::numeric, 1),
               CASE WHEN $3 = 'running' THEN make_interval(secs => ceil(remaining::float8 / rate::float8)) END,
               started_at::timestamptz, ended_at::timestamptz, sqlstate::text, reason::text
        FROM (SELECT *, total - done - failed AS remaining,
                     nullif(done + failed - resumed_with, 0) / nullif(extract(epoch FROM advanced_at - resumed_at), 0)
                     AS rate
              FROM )",
            job.table(), ") AS job"),
        {Value::of(id), Value::of(job.owner), Value::of(plan::job_state_names.at(static_cast<size_t>(status.state))),
         Value::of(status.workers)},
        snapshot.get());
  });
  return rows;
}

void store_item_rows(int64 id, Tuplestorestate* rows) {
  peek(id, [&](const Job& job) {
    const std::vector<Holder> workers = find_run(id) ? holders(Signal::chunk, id) : std::vector<Holder>{};
    const std::string running = join(workers, ",", [](const Holder& worker) { return cat(worker.chunk); });
    const AsJobOwner as_owner(job);
    pg::query_into(
        rows, cat("SELECT item::text, CASE WHEN state::text = 'waiting' AND chunk = ANY ('{", running,
                  "}') THEN 'running' ELSE state::text END, sqlstate::text, error::text FROM ", job.items_table()));
  });
}

}  // namespace lu::jobs
