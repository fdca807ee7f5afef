#include "jobs/control.hpp"

#include "catalog/extension_schema.hpp"
#include "catalog/names.hpp"
#include "jobs/kind.hpp"
#include "jobs/locks.hpp"
#include "jobs/log.hpp"
#include "jobs/process.hpp"
#include "jobs/pulse.hpp"
#include "jobs/runs.hpp"
#include "jobs/status.hpp"
#include "pg/progress.hpp"

namespace lu::jobs {
namespace {

using plan::JobCommand;
using plan::JobState;

// How old the counts of a waiting session in lu.progress get, and how long it takes to notice a killed supervisor.
constexpr long max_sleep_ms = 500;

Job own_job(int64 id) {
  const std::optional<Job> job = find_job(id);
  if (!job) {
    throw Error(sqlstate::undefined_object, cat("job ", id, " does not exist"))
        .with_hint("The view lu.jobs lists your jobs.");
  }
  if (!is_own(*job)) {
    throw Error(sqlstate::insufficient_privilege, cat("must be owner of job ", id))
        .with_hint("A job belongs to the role that started it.");
  }
  return *job;
}

// The first look keeps other roles from even waiting for the lock.
Job lock_own_job(int64 id) {
  own_job(id);
  Lock(LockKind::control, id).take_for_transaction();
  const Job job = own_job(id);
  // The command's statements would silently find no row.
  if (query_extension("SELECT FROM lu.job_definition WHERE id = $1", {pg::Value::of(id)}).empty()) {
    throw Error(sqlstate::serialization_failure, cat("job ", id, " is newer than this transaction's snapshot"))
        .with_hint("Try again in a new transaction.");
  }
  return job;
}

JobState checked_state_after(const Job& job, JobState state, JobCommand command) {
  static constexpr std::array verbs = {"pause", "resume", "cancel", "retry", "drop"};
  if (const std::optional<JobState> next = plan::state_after(state, command)) {
    return *next;
  }
  throw Error(sqlstate::wrong_state, cat("cannot ", verbs.at(static_cast<size_t>(command)), " job ", job.id,
                                         ", whose state is '", plan::name_of(state), "'"))
      .with_hint(plan::is_active(state) ? "Wait for it with lu.wait_for_job, or stop it with lu.cancel_job."
                                        : "lu.retry_job redoes what failed or never ran.");
}

// Null also for a job whose tables have been altered.
std::unique_ptr<EndlessKind> endless_kind_if_readable(const Job& job) {
  std::unique_ptr<EndlessKind> kind;
  try {
    pg::subtransaction([&] {
      kind = make_endless_kind(job, read_job(job, pg::HeldSnapshot::latest().get()).spec);
      return pg::Outcome::roll_back;
    });
  } catch (const pg::CaughtError& error) {
    if (error.sqlstate() == sqlstate::query_canceled) {
      throw;
    }
  } catch (const Error&) {
    return nullptr;
  }
  return kind;
}

// The worker goes first, and its successor waits for this transaction. So neither takes anything anew.
void release(const Job& job, bool is_done = false) {
  if (endless_kind_if_readable(job) != nullptr) {
    dismiss_worker(job.id);
    const std::unique_ptr<EndlessKind> kind = endless_kind_if_readable(job);
    const pg::RunAs owner(job.owner, "pg_catalog, pg_temp");
    kind->release(is_done);
  }
}

// Holding the tables' locks would keep them from being dropped.
Status peek_at(int64 id) {
  Status status;
  pg::subtransaction([&] {
    status = read_status(own_job(id));
    return pg::Outcome::roll_back;
  });
  return status;
}

// Returns the job's status once `has_arrived` says so, or the job is neither waiting nor running.
Status wait_until(int64 id, std::string_view function, const std::function<bool()>& has_arrived) {
  const std::string title = cat(id);
  const pg::progress::Call progress(pg::progress::Command::job, InvalidOid, title);
  for (pg::Memory memory;; memory.reset()) {
    const pg::UseMemory use(memory);
    const uint32 seen = ended_runs();
    Status status = peek_at(id);
    if (!plan::is_active(status.state)) {
      return status;
    }
    // No chunk can commit while this transaction has the control lock.
    if (status.is_uncommitted || Lock(LockKind::control, id).is_mine()) {
      throw Error(sqlstate::wrong_state, cat("job ", id, " will not run until this transaction commits"))
          .with_hint(cat("Commit, and then call ", function, "."));
    }
    if (has_arrived()) {
      return status;
    }
    pg::progress::observe(status.stored.ended_items, status.stored.items);
    wait_for_ended_run(seen, pg::progress::before_sleep(max_sleep_ms));
  }
}

void require_active(int64 id, const Status& status) {
  if (plan::is_active(status.state)) {
    return;
  }
  const std::vector<pg::Row> summary = summary_rows(id);
  const bool may_go_on = status.state == JobState::paused || status.state == JobState::interrupted;
  throw Error(sqlstate::wrong_state, cat("job ", id, " cannot catch up in state '", plan::name_of(status.state), "'"))
      .with_detail(summary.empty() ? "" : summary.front().at(summary_reason).text())
      .with_hint(may_go_on ? "Go on with lu.resume_job, or give up with lu.cancel_job."
                           : "A follow that has ended never starts again.");
}

// The server sees no deadlock in this, since we wait for no lock.
void refuse_to_block_worker(int64 id, std::string_view function) {
  const int worker = read_pulse(id).pid;
  if (worker != 0 && !query_extension("SELECT WHERE pg_backend_pid() = ANY (pg_blocking_pids($1))",
                                      {pg::Value(INT4OID, Int32GetDatum(worker))})
                          .empty()) {
    throw Error(sqlstate::wrong_state, cat("job ", id, " is waiting for a lock that this transaction holds"))
        .with_hint(cat("Commit, and then call ", function, "."));
  }
}

// Returns false at once for one that is done, if `may_be_done`.
bool wait_for_pulse(int64 id, std::string_view function, bool may_be_done) {
  const uint64 ticket = take_ticket();
  const Status first = peek_at(id);
  if (make_endless_kind(own_job(id), first.stored.spec) == nullptr) {
    throw Error(sqlstate::wrong_object_type, cat("job ", id, " is a ", first.stored.spec.kind, ", not a follow"))
        .with_hint("Wait for it with lu.wait_for_job.");
  }
  if (may_be_done && first.state == JobState::done) {
    return false;
  }
  const auto has_arrived = [&] {
    if (present_ticket(id, ticket)) {
      return true;
    }
    refuse_to_block_worker(id, function);
    return false;
  };
  require_active(id, wait_until(id, function, has_arrived));
  return true;
}

}  // namespace

int64 start(const JobSpec& spec, const std::function<void(ItemList&)>& list) {
  catalog::check_schema();
  start_supervisor();
  const Job job = create_job(spec);
  if (list) {
    ItemList items(job, spec.chunk_size);
    list(items);
    items.finish();
  }
  begin_run(job.id, spec.workers);
  return job.id;
}

void command(int64 id, JobCommand command) {
  const Job job = lock_own_job(id);
  // One that has no run can go unread, even if its tables have been altered.
  if (command == JobCommand::drop && !find_run(id, pg::HeldSnapshot::latest().get())) {
    release(job);
    drop_job(job);
    return;
  }
  const Status status = read_status(job);
  const JobState next = checked_state_after(job, status.state, command);
  if (command == JobCommand::drop) {
    end_run(id);
    release(job);
    drop_job(job);
  } else if (next == JobState::running && !plan::is_active(status.state)) {
    make_kind(job, status.stored.spec)->check_may_go_on();
    start_supervisor();
    if (command == JobCommand::retry) {
      reset_failed_items(job);
    }
    set_state(job, next);
    begin_run(id, status.stored.spec.workers);
  } else if (next != status.state) {
    set_state(job, next);
    end_run(id);
    log_stop(job, next,
             cat("Role ", in_quotes(pg::role_name(GetUserId())), " has asked for that, unless it rolls back."));
    if (command == JobCommand::cancel) {
      release(job);
    }
  } else if (command == JobCommand::resume && status.state == JobState::waiting) {
    start_supervisor();  // the server may have had no slot for one when it started
  }
}

void wait_for(int64 id) {
  wait_until(id, "lu.wait_for_job", [] { return false; });
}

void catch_up(int64 id) { wait_for_pulse(id, "lu.catch_up", false); }

void end_caught_up(int64 id) {
  if (!wait_for_pulse(id, "lu.end_follow", true)) {
    return;
  }
  const Job job = lock_own_job(id);
  const Status status = read_status(job);
  require_active(id, status);
  set_state(job, JobState::done);
  end_run(id);
  {
    const pg::RunAs owner(job.owner, catalog::current_search_path());
    make_endless_kind(job, status.stored.spec)->conclude();
  }
  release(job, true);
  log_stop(job, JobState::done, cat("Role ", in_quotes(pg::role_name(GetUserId())), " has ended it."));
}

}  // namespace lu::jobs
