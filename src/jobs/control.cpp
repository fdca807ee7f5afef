#include "jobs/control.hpp"

#include "catalog/extension_schema.hpp"
#include "jobs/kind.hpp"
#include "jobs/locks.hpp"
#include "jobs/log.hpp"
#include "jobs/process.hpp"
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
    drop_job(job);
    return;
  }
  const Status status = read_status(job);
  const JobState next = checked_state_after(job, status.state, command);
  if (command == JobCommand::drop) {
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
  } else if (command == JobCommand::resume && status.state == JobState::waiting) {
    start_supervisor();  // the server may have had no slot for one when it started
  }
}

void wait_for(int64 id) {
  const std::string title = cat(id);
  const pg::progress::Call progress(pg::progress::Command::job, InvalidOid, title);
  for (pg::Memory memory;; memory.reset()) {
    const pg::UseMemory use(memory);
    const uint32 seen = ended_runs();
    Status status;
    // Holding the tables' locks would keep them from being dropped.
    pg::subtransaction([&] {
      status = read_status(own_job(id));
      return pg::Outcome::roll_back;
    });
    if (!plan::is_active(status.state)) {
      return;
    }
    // No chunk can commit while this transaction has the control lock.
    if (status.is_uncommitted || Lock(LockKind::control, id).is_mine()) {
      throw Error(sqlstate::wrong_state, cat("job ", id, " will not run until this transaction commits"))
          .with_hint("Commit, and then call lu.wait_for_job.");
    }
    pg::progress::observe(status.stored.ended_items, status.stored.items);
    wait_for_ended_run(seen, pg::progress::before_sleep(max_sleep_ms));
  }
}

}  // namespace lu::jobs
