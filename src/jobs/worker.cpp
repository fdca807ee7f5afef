// A process that works on one run of a job: it takes chunks, and decides what a failed one means for the job.
//
// A chunk's work and the states of its items commit together, under the job's control lock and only while the run
// lasts. So an item is done exactly once, wherever a worker dies. SIGUSR2 makes any worker but the leader leave.
#include <csignal>

#include "jobs/kind.hpp"
#include "jobs/locks.hpp"
#include "jobs/log.hpp"
#include "jobs/process.hpp"
#include "jobs/pulse.hpp"
#include "jobs/runs.hpp"
#include "pg/transaction.hpp"
#include "source/snapshot.hpp"

namespace lu::jobs {
namespace {

using plan::JobState;
using plan::Reaction;

constexpr std::chrono::milliseconds chunk_poll{10};

volatile sig_atomic_t is_asked_to_leave = 0;

// The job has been paused, cancelled or given to other workers.
struct RunEnded {};

struct FailedAttempt {
  Error error;
  Reaction reaction;
};

// So that the first part is on top.
void push_parts(const Names& items, std::vector<Names>& parts) {
  auto end = items.end();
  for (const size_t size : plan::narrowed(items.size())) {
    end -= std::ssize(parts.emplace_back(end - static_cast<std::ptrdiff_t>(size), end));
  }
}

std::vector<Failure> failures_of(const Names& items, const Error& error) {
  std::vector<Failure> failures;
  for (const std::string& item : items) {
    failures.push_back({item, error});
  }
  return failures;
}

class JobWorker {
 public:
  explicit JobWorker(const Assignment& assignment) : assignment_(assignment) {}

  void run() {
    join();
    if (const std::optional<FailedAttempt> failure = prepare()) {
      stop_after(*failure);
    }
    if (assignment_.leads) {
      Lock(LockKind::ready, job_.id, MyProcPid).take();
    }
    if (auto* const endless = dynamic_cast<EndlessKind*>(kind_.get())) {
      serve(*endless);
    }
    while (is_asked_to_leave == 0 || assignment_.leads) {
      if (!take_and_run_chunk()) {
        finish();
        return;
      }
    }
  }

 private:
  // A first worker waits until all those of an earlier one have gone.
  void join() {
    const Lock group(LockKind::worker, assignment_.job);
    if (assignment_.leads) {
      group.take();
    }
    group.take(ShareLock);
    if (assignment_.leads) {
      group.release();
    }
    int64 starts = 0;
    pg::transaction([&] {
      const Run run = current_run();
      note_ = run.note;
      starts = assignment_.leads ? count_start(run) : 0;
      const std::optional<Job> job = find_job(assignment_.job);
      if (!job) {
        throw RunEnded{};
      }
      job_ = *job;
      // The job's SQL must not find a superuser in session_user, which some functions trust.
      if (pg::call(superuser_arg, GetSessionUserId())) {
        pg::call(SetConfigOption, "session_authorization", pg::role_name(job_.owner).c_str(), PGC_BACKEND,
                 PGC_S_OVERRIDE);
      }
    });
    if (starts > plan::max_starts_without_progress) {
      const Error reason = Error(sqlstate::wrong_state, cat("the job was cut off ", plan::max_starts_without_progress,
                                                            " times without finishing an item"))
                               .with_hint("Look in the server's log for a crash before you call lu.resume_job.");
      stop(JobState::interrupted, &reason);
    }
  }

  std::optional<FailedAttempt> prepare() {
    std::optional<FailedAttempt> failure = attempt(1, false, [&] {
      stored_ = read_job(job_);
      for (size_t i = 0; i + 1 < stored_.settings.size(); i += 2) {
        pg::call(set_config_option, stored_.settings[i].c_str(), stored_.settings[i + 1].c_str(), PGC_USERSET,
                 PGC_S_SESSION, GUC_ACTION_SET, true, DEBUG1, false);
      }
      kind_ = make_kind(job_, stored_.spec);
    });
    if (!failure && assignment_.leads) {
      log_start(job_, stored_);
    }
    if (!failure && assignment_.leads && !stored_.is_listed) {
      failure = attempt(1, false, [&] {
        report_activity("listing its items");
        ItemList items(job_, stored_.spec.chunk_size);
        kind_->list(items);
        hold_run();
        items.finish();
      });
    }
    if (!failure && assignment_.leads) {
      failure = attempt(1, false, [&] {
        report_activity("preparing");
        note_ = kind_->lead();
        hold_run();
        set_note(job_.id, note_);
        // The rate counts from here.
        update_job(job_, "resumed_at = clock_timestamp(), resumed_with = done + failed, advanced_at = NULL");
      });
    }
    return failure;
  }

  [[noreturn]] void serve(EndlessKind& kind) {
    try {
      claim_pulse(job_.id);
      kind.serve([this] { hold_run(); });
    } catch (const Error& error) {
      stop(JobState::paused, &error);
    }
    throw RunEnded{};
  }

  // Returns false when there is nothing left for any worker.
  bool take_and_run_chunk() {
    std::optional<int32> taken;
    Names items;
    bool has_work = false;
    in_transaction([&] {
      current_run();
      // Each other worker holds at most one.
      for (const int32 chunk : runnable_chunks(job_, next_chunk_, stored_.spec.workers)) {
        has_work = true;
        if (Lock(LockKind::chunk, job_.id, chunk).try_take()) {
          taken = chunk;
          items = waiting_items(job_, chunk);
          break;
        }
      }
    });
    if (taken) {
      run_chunk(*taken, items);
      Lock(LockKind::chunk, job_.id, *taken).release();
      // Whole chunks may wait for others, so the earlier ones get another look.
      next_chunk_ = kind_->is_divisible() ? *taken : 0;
      return true;
    }
    if (std::exchange(next_chunk_, 0) > 0) {
      return true;
    }
    if (has_work) {
      pg::call(pgstat_report_activity, STATE_IDLE, nullptr);
      rest(chunk_poll);
    }
    return has_work;
  }

  void run_chunk(int32 chunk, const Names& items) {
    std::vector<Names> parts(items.empty() ? 0 : 1, items);
    std::vector<Failure> suspects;
    bool has_done_some = false;
    while (!parts.empty() && (has_done_some || suspects_in_a_row_ + suspects.size() < plan::max_suspects)) {
      const Names part = std::move(parts.back());
      parts.pop_back();
      report_activity(cat("chunk ", chunk, ", ", part.size(), " items"));
      std::vector<Failure> rejected;
      const std::optional<FailedAttempt> failure = attempt(part.size(), kind_->is_divisible(), [&] {
        rejected = kind_->run(part, note_);
        record(chunk, part, rejected);
      });
      if (!failure) {
        log_failures(job_, rejected);
        has_done_some = true;
      } else if (failure->reaction == Reaction::pause) {
        stop(JobState::paused, &failure->error);
      } else if (failure->reaction == Reaction::narrow) {
        push_parts(part, parts);
      } else if (failure->reaction == Reaction::suspect) {
        suspects.push_back({part.front(), failure->error});
      } else {
        fail_items(chunk, failures_of(part, failure->error));
      }
    }
    suspects_in_a_row_ = has_done_some ? 0 : suspects_in_a_row_ + suspects.size();
    if (suspects_in_a_row_ >= plan::max_suspects) {
      stop(JobState::paused, &suspects.front().error);
    }
    if (!suspects.empty()) {
      fail_items(chunk, suspects);
    }
  }

  // Runs `work` in a transaction, and again after an error that may pass.
  std::optional<FailedAttempt> attempt(size_t items, bool is_divisible, const std::function<void()>& work) {
    for (int tries = 1;; ++tries) {
      try {
        in_transaction(work);
        return std::nullopt;
      } catch (const Error& error) {
        const Reaction reaction =
            plan::react_to({error.sqlstate, source::means_unreachable(error), tries, items, is_divisible});
        if (reaction != Reaction::retry) {
          return FailedAttempt{error, reaction};
        }
        log_retry(job_, error);
      }
      rest(plan::back_off(tries));
    }
  }

  void record(int32 chunk, const Names& items, const std::vector<Failure>& failures) {
    hold_run();
    record_items(job_, chunk, items, failures);
    forget_starts(job_.id);
  }

  void fail_items(int32 chunk, const std::vector<Failure>& failures) {
    in_transaction([&] { record(chunk, {}, failures); });
    log_failures(job_, failures);
  }

  void finish() {
    if (assignment_.leads) {
      const std::optional<FailedAttempt> failure = attempt(1, false, [&] {
        kind_->conclude();
        hold_run();
      });
      if (failure) {
        stop_after(*failure);
      }
      bool has_failed = false;
      in_transaction([&] { has_failed = has_undone_items(job_); });
      stop(has_failed ? JobState::failed : JobState::done, nullptr);
    }
  }

  [[noreturn]] void stop_after(const FailedAttempt& failure) {
    stop(failure.reaction == Reaction::pause ? JobState::paused : JobState::failed, &failure.error);
  }

  [[noreturn]] void stop(JobState state, const Error* reason) {
    in_transaction([&] {
      hold_run();
      set_state(job_, state, reason);
      end_run(job_.id);
      // Before the commit, so that whoever has waited for the job finds the line.
      log_stop(job_, state,
               reason != nullptr           ? error_text(*reason)
               : state == JobState::failed ? first_failure(job_)
                                           : cat("Items done: ", read_job(job_).ended_items, "."));
    });
    announce_ended_run();
    throw RunEnded{};
  }

  Run current_run() const {  // NOLINT(modernize-use-nodiscard): also called as a check
    std::optional<Run> run = find_run(assignment_.job, pg::HeldSnapshot::latest().get());
    if (!run || run->number != assignment_.run) {
      throw RunEnded{};
    }
    return std::move(*run);
  }

  // Keeps the run from ending before this transaction does.
  void hold_run() const {
    Lock(LockKind::control, job_.id).take_for_transaction();
    current_run();
  }

  void in_transaction(const std::function<void()>& work) const { pg::transaction(work, job_.owner); }

  void report_activity(std::string_view activity) const {
    pg::call(pgstat_report_activity, STATE_RUNNING, cat("job ", job_.id, ": ", activity).c_str());
  }

  Assignment assignment_;
  Job job_;
  StoredJob stored_;
  std::unique_ptr<Kind> kind_;
  std::string note_;
  int32 next_chunk_ = 0;
  size_t suspects_in_a_row_ = 0;
};

}  // namespace

void work_on_job() {
  pqsignal(SIGUSR2, [](int) { is_asked_to_leave = 1; });
  try {
    JobWorker(start_process()).run();
  } catch (const RunEnded&) {
    return;
  }
}

}  // namespace lu::jobs
