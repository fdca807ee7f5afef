#include "jobs/control.hpp"

#include "jobs/kind.hpp"
#include "jobs/locks.hpp"
#include "jobs/process.hpp"
#include "jobs/runs.hpp"
#include "jobs/status.hpp"
#include "jobs/supervisor.hpp"
#include "pg/progress.hpp"

extern "C" {
#include "utils/inval.h"
}

namespace lu::jobs {
namespace {

using plan::JobCommand;
using plan::JobState;

constexpr std::chrono::milliseconds wait_poll{20};

Job own_job(int64 id) {
  if (const std::optional<Job> job = find_own_job(id)) {
    return *job;
  }
  if (find_job(id)) {
    throw Error(sqlstate::insufficient_privilege, cat("must be owner of job ", id))
        .with_hint("A job belongs to the role that started it.");
  }
  throw Error(sqlstate::undefined_object, cat("job ", id, " does not exist"))
      .with_hint("The view lu.jobs lists your jobs.");
}

// The first look keeps other roles from even waiting for the lock.
Job lock_own_job(int64 id) {
  own_job(id);
  Lock(Signal::control, id).take_for_transaction();
  pg::call([]() noexcept { AcceptInvalidationMessages(); });
  return own_job(id);
}

JobState checked_state_after(const Job& job, JobState state, JobCommand command) {
  static constexpr std::array verbs = {"pause", "resume", "cancel", "retry", "drop"};
  if (const std::optional<JobState> next = plan::state_after(state, command)) {
    return *next;
  }
  throw Error(sqlstate::wrong_state,
              cat("cannot ", verbs.at(static_cast<size_t>(command)), " job ", job.id, ", whose state is '",
                  plan::job_state_names.at(static_cast<size_t>(state)), "'"))
      .with_hint(plan::is_active(state) ? "Wait for it with lu.wait_for_job, or stop it with lu.cancel_job."
                                        : "lu.retry_job redoes what failed or never ran.");
}

}  // namespace

int64 start(const Order& order, const std::function<void(ItemList&)>& list) {
  summon_supervisor();
  const Job job = create_job(order);
  if (list) {
    ItemList items(job, order.chunk_size);
    list(items);
    items.finish();
  }
  begin_run(job.id, order.workers);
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
    make_kind(job, status.stored.order)->check_may_go_on();
    summon_supervisor();
    if (command == JobCommand::retry) {
      reset_failed_items(job);
    }
    set_state(job, next);
    begin_run(id, status.stored.order.workers);
  } else if (next != status.state) {
    set_state(job, next);
    end_run(id);
  } else if (command == JobCommand::resume && status.state == JobState::waiting) {
    summon_supervisor();  // the server may have had no slot for one when it started
  }
}

void wait_for(int64 id) {
  const std::string title = cat(id);
  const pg::progress::Call progress(pg::progress::Command::job, InvalidOid, title);
  // No chunk can commit before this transaction has.
  const bool holds_job = std::ranges::count(holders(Signal::control, id), MyProcPid, &Holder::pid) > 0;
  pg::Memory memory;
  for (;; rest(wait_poll)) {
    const pg::UseMemory use(memory);
    Status status;
    // Holding the tables' locks would keep the job from being dropped.
    pg::subtransaction([&] {
      status = read_status(own_job(id));
      return pg::Outcome::roll_back;
    });
    if (status.is_uncommitted || (holds_job && plan::is_active(status.state))) {
      throw Error(sqlstate::wrong_state, cat("job ", id, " will not run until this transaction commits"))
          .with_hint("Commit, and then call lu.wait_for_job.");
    }
    if (!plan::is_active(status.state)) {
      return;
    }
    pg::progress::observe(status.stored.ended_items, status.stored.items);
    memory.reset();
  }
}

}  // namespace lu::jobs
