#include "sync/index_workers.hpp"

#include "pg/progress.hpp"
#include "pool/messages.hpp"
#include "pool/parallel_workers.hpp"

namespace lu::write {

void visit_members(RowRun& run, auto& visit) { visit(run.block, run.first, run.count); }

void visit_members(IndexTask& task, auto& visit) {
  auto& [index, entries, is_build, is_unique, keeps_order, rows] = task;
  visit(index, entries, is_build, is_unique, keeps_order, rows);
}

}  // namespace lu::write

namespace lu::sync {
namespace {

using write::IndexTask;

// These take several times as long as a worker needs to start.
constexpr int64 min_entries_per_worker = 25'000;

class IndexDispatch : NonCopyable {
 public:
  explicit IndexDispatch(std::span<const IndexTask> tasks) {
    for (const IndexTask& task : tasks) {
      (task.is_unique && !task.is_build ? own_ : open_).push_back(&task);
    }
    std::ranges::stable_sort(open_, std::greater(), &IndexTask::entries);
  }

  void run() {
    start_workers();
    const auto meanwhile = [this] { serve_workers(); };
    for (const IndexTask* const task : own_) {
      write::run_index_task(*task, 1, meanwhile);
    }
    // A pass that did anything may have reset the latch, so only one that did nothing ends in a sleep.
    while (!open_.empty() || std::ranges::any_of(workers_, &Worker::is_busy)) {
      pg::check_for_interrupts();
      if (serve_workers()) {
        continue;
      }
      // During a build, the caller could not give the workers their next tasks.
      if (!open_.empty() && (workers_.empty() || !open_.back()->is_build)) {
        const IndexTask* const task = open_.back();
        open_.pop_back();
        write::run_index_task(*task, 1, meanwhile);
      } else {
        pg::wait_for_latch(pg::progress::before_sleep(-1));
      }
    }
    if (processes_) {
      processes_->finish();
    }
  }

 private:
  struct Worker {
    pool::Channel* channel;
    bool is_busy = false;
    std::string unsent{};
  };

  // As many as are through together with the caller. A job has its own workers for the other cores, and a parallel
  // worker may not write in a serializable transaction.
  [[nodiscard]] int useful_workers() const {
    const auto entries_of = [](const std::deque<const IndexTask*>& tasks) {
      return std::transform_reduce(tasks.begin(), tasks.end(), int64{0}, std::plus(), std::mem_fn(&IndexTask::entries));
    };
    const int64 open = entries_of(open_);
    if (open < min_entries_per_worker || MyBackendType == B_BG_WORKER || IsolationIsSerializable()) {
      return 0;
    }
    const int64 share = std::max(entries_of(own_), min_entries_per_worker);
    return static_cast<int>(std::min<int64>({std::max<int64>((open + share / 2) / share, 1), std::ssize(open_),
                                             max_parallel_maintenance_workers, pool::available_parallel_workers()}));
  }

  void start_workers() {
    if (const int wanted = useful_workers(); wanted > 0) {
      for (const std::unique_ptr<pool::Channel>& channel : processes_.emplace("lu_index_main", wanted).channels()) {
        workers_.push_back({channel.get()});
      }
    }
  }

  // Returns whether anything has happened.
  bool serve_workers() {
    pg::progress::update();
    bool has_progressed = false;
    for (Worker& worker : workers_) {
      if (worker.is_busy && worker.channel->try_receive()) {
        worker.is_busy = false;
        has_progressed = true;
      } else if (worker.channel->is_closed()) {
        pg::check_for_interrupts();  // raises the worker's own error, if it has sent one
        throw Error("58000", "a parallel worker exited before it had done its work")
            .with_hint("The server's log says why. Try again.");
      }
      if (!worker.is_busy && !open_.empty()) {
        worker.unsent = pool::message_of(static_cast<int>(workers_.size()), *open_.front());
        open_.pop_front();
        worker.is_busy = has_progressed = true;
      }
      if (!worker.unsent.empty() && worker.channel->try_send(worker.unsent)) {
        worker.unsent.clear();
      }
    }
    return has_progressed;
  }

  std::deque<const IndexTask*> own_;
  std::deque<const IndexTask*> open_;  // the largest first
  std::optional<pool::ParallelWorkers> processes_;
  std::vector<Worker> workers_;
};

}  // namespace

void run_index_tasks(std::span<const IndexTask> tasks) { IndexDispatch(tasks).run(); }

void serve_index_tasks(shm_toc* contents) {
  pool::Channel* const channel = pool::attach_to_caller(contents);
  while (channel != nullptr && !channel->is_closed()) {
    if (std::optional<std::string_view> request = channel->try_receive()) {
      const int processes = pool::take<int>(*request);
      write::run_index_task(pool::take<IndexTask>(*request), processes, [] {});
      // The caller's locks protect the tables. Ours would only fill the lock table.
      pg::call(LockReleaseCurrentOwner, nullptr, 0);
      channel->send("done");
    } else if (!channel->is_closed()) {
      pg::wait_for_latch(-1);
    }
  }
}

}  // namespace lu::sync
