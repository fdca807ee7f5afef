#include "pool/dispatch.hpp"

#include "fetch/local_read.hpp"
#include "pg/progress.hpp"
#include "pool/session.hpp"

namespace lu::pool {

using fetch::SourceKind;
using Progress = Worker::Progress;

Dispatch::Dispatch(std::deque<OpenSource>& sources, WorkerGroup& workers, size_t parallel, std::span<const Read> tasks,
                   Receiver& receiver)
    : sources_(sources),
      workers_(workers),
      parallel_(parallel),
      tasks_(tasks),
      receiver_(receiver),
      waiting_(tasks.size()) {
  std::iota(waiting_.begin(), waiting_.end(), size_t{0});
}

void Dispatch::run() {
  while (!waiting_.empty() || !handed_back_.empty() || !running_.empty()) {
    pg::check_for_interrupts();
    start_in_workers();
    if (take_own()) {
      start_in_workers();
      read_own();
    } else if (!use_idle_time()) {
      pg::wait_for_latch(pg::progress::before_sleep(-1));
    }
  }
}

bool Dispatch::suits_worker(size_t task) {
  OpenSource& open = source_of(task);
  const Reader reader = tasks_[task].reader;
  if (reader == Reader::caller) {
    return false;
  }
  switch (open.source.kind) {
    case SourceKind::postgres:
      return (reader == Reader::worker || (parallel_ > 1 && tasks_.size() > 1)) && !open.refuses_workers &&
             open.connected().can_share();
    case SourceKind::foreign:
      return !may_hold_catalog_changes();  // even alone, because a cancel then waits for no library
    default:
      return false;
  }
}

bool Dispatch::start_in_workers() {
  const size_t before = running_.size();
  while (!waiting_.empty() && has_room() && suits_worker(waiting_.front())) {
    const size_t task = waiting_.front();
    const OpenSource& open = source_of(task);
    const bool needs_export = open.source.kind == SourceKind::postgres && open.snapshot.empty();
    const bool is_connection_busy = !own_.empty() && &source_of(own_.front()) == &open;
    Worker* const worker = needs_export && is_connection_busy ? nullptr : workers_.free_worker();
    if (worker == nullptr) {
      break;
    }
    worker->start(task, assignment_for(task));
    ++fetch::round_trips;
    running_.push_back(worker);
    waiting_.pop_front();
  }
  return running_.size() > before;
}

Assignment Dispatch::assignment_for(size_t task) {
  OpenSource& open = source_of(task);
  const bool is_postgres = open.source.kind == SourceKind::postgres;
  if (is_postgres) {
    fetch::Waiter waiter;
    open.snapshot = open.connected().share(waiter);
  }
  return {.source_number = tasks_[task].source,
          .source = open.source,
          .access = open.access,
          .snapshot = open.snapshot,
          .settings = is_postgres ? calendar_settings() : result_settings(),
          .has_private_rows = may_have_private_rows(),
          .statement = tasks_[task].statement,
          .bulk = tasks_[task].bulk};
}

bool Dispatch::poll_workers() {
  bool progressed = false;
  for (size_t i = 0; i < running_.size();) {
    Worker& worker = *running_[i];
    const Progress progress = worker.poll(receiver_);
    progressed |= progress != Progress::none;
    if (progress == Progress::none || progress == Progress::some) {
      ++i;
    } else {
      running_.erase(running_.begin() + static_cast<std::ptrdiff_t>(i));
      settle(worker.task(), progress);
    }
  }
  return progressed;
}

void Dispatch::settle(size_t task, Progress progress) {
  if (progress == Progress::done) {
    receiver_.end_read(task);
  } else if (progress == Progress::hand_back) {
    source_of(task).refuses_workers = true;
    handed_back_.push_back(task);
  } else {
    if (progress == Progress::never_started) {
      workers_.stop_launching();
    }
    waiting_.push_front(task);
  }
}

// The caller takes what no worker can, and one task at a time beside workers that are too few.
bool Dispatch::take_own() {
  std::deque<size_t>& queue = handed_back_.empty() ? waiting_ : handed_back_;
  if (queue.empty() || !has_room()) {
    return false;
  }
  const size_t first = queue.front();
  const bool is_postgres = source_of(first).source.kind == SourceKind::postgres;
  const bool could_wait_for_worker = handed_back_.empty() && !running_.empty() && suits_worker(first);
  if (could_wait_for_worker && (!is_postgres || tasks_[first].reader == Reader::worker)) {
    return false;
  }
  do {
    own_.push_back(queue.front());
    queue.pop_front();
  } while (is_postgres && !could_wait_for_worker && !queue.empty() &&
           tasks_[queue.front()].source == tasks_[first].source && !tasks_[first].bulk.by_copy &&
           !tasks_[queue.front()].bulk.by_copy);
  return true;
}

void Dispatch::read_own() {
  OpenSource& open = source_of(own_.front());
  if (tasks_[own_.front()].bulk.by_copy) {
    open.connected().copy(tasks_[own_.front()].statement, *this);
  } else if (open.source.kind == SourceKind::postgres) {
    std::vector<const fetch::Statement*> flight;
    flight.reserve(own_.size());
    for (const size_t task : own_) {
      flight.push_back(&tasks_[task].statement);
    }
    open.connected().read(flight, *this);
  } else {
    fetch::round_trips += static_cast<int>(open.source.kind == SourceKind::foreign);
    fetch::read_locally(open.source, open.access, tasks_[own_.front()].statement, *this);
  }
  while (own_ended_ < own_.size()) {
    receiver_.end_read(own_[own_ended_++]);
  }
  own_.clear();
  own_ended_ = 0;
}

// Anything but a poll may reset the latch, so the workers are polled last before a sleep.
bool Dispatch::use_idle_time() {
  return poll_workers() || start_in_workers() || receiver_.use_idle_time() || poll_workers();
}

}  // namespace lu::pool
