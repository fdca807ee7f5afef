// Decides which process runs each read.
//
// Workers take reads from the front of the queue. The caller takes what they cannot, and works beside them when they
// are too few. Until it has ended, a read is in exactly one place: waiting, handed back, with the caller or with a
// worker.
#include "pool/readers.hpp"

#include "pg/progress.hpp"
#include "pool/worker.hpp"

namespace lu::pool {
namespace {

using Progress = Worker::Progress;

Assignment assignment_of(OpenSource& open, const Read& read) {
  open.shared = open.opened().share();
  return {read.source, open.source->server, open.access, open.shared, pg::result_settings(), read.statement, read.bulk};
}

// One call of Readers::read().
class Dispatch : private source::RowSink {
 public:
  Dispatch(std::deque<OpenSource>& sources, WorkerGroup& workers, size_t parallel, std::span<const Read> reads,
           Receiver& receiver)
      : sources_(sources),
        workers_(workers),
        parallel_(parallel),
        reads_(reads),
        receiver_(receiver),
        waiting_(reads.size()) {
    std::iota(waiting_.begin(), waiting_.end(), size_t{0});
  }

  void run() {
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

 private:
  [[nodiscard]] OpenSource& source_of(size_t read) const { return sources_.at(reads_[read].source); }
  [[nodiscard]] bool has_room() const { return running_.size() + (own_.empty() ? 0 : 1) < parallel_; }

  bool suits_worker(size_t read) {
    OpenSource& open = source_of(read);
    const Reader reader = reads_[read].reader;
    const bool pays = reader == Reader::worker || (parallel_ > 1 && reads_.size() > 1);
    // Where a library may block, even a single read goes to a worker, so that a cancel need not wait.
    return reader != Reader::caller && (open.source->can.may_block || (pays && !open.refuses_workers)) &&
           open.opened().can_share();
  }

  bool start_in_workers() {
    const size_t before = running_.size();
    while (!waiting_.empty() && has_room() && suits_worker(waiting_.front())) {
      const size_t read = waiting_.front();
      const OpenSource& open = source_of(read);
      const bool needs_export = open.source->can.has_snapshots && open.shared.empty();
      const bool is_connection_busy = !own_.empty() && &source_of(own_.front()) == &open;
      Worker* const worker = needs_export && is_connection_busy ? nullptr : workers_.free_worker();
      if (worker == nullptr) {
        break;
      }
      worker->start(read, assignment_of(source_of(read), reads_[read]));
      ++source::round_trips;
      running_.push_back(worker);
      waiting_.pop_front();
    }
    return running_.size() > before;
  }

  bool poll_workers() {
    bool progressed = false;
    for (size_t i = 0; i < running_.size();) {
      Worker& worker = *running_[i];
      const Progress progress = worker.poll(receiver_);
      progressed |= progress != Progress::none;
      if (progress == Progress::none || progress == Progress::some) {
        ++i;
      } else {
        running_.erase(running_.begin() + static_cast<std::ptrdiff_t>(i));
        settle(worker.read(), progress);
      }
    }
    return progressed;
  }

  void settle(size_t read, Progress progress) {
    if (progress == Progress::done) {
      receiver_.end_read(read);
    } else if (progress == Progress::hand_back) {
      source_of(read).refuses_workers = true;
      handed_back_.push_back(read);
    } else {
      if (progress == Progress::never_started) {
        workers_.stop_launching();
      }
      waiting_.push_front(read);
    }
  }

  // The caller takes what no worker can, and one read at a time beside workers that are too few.
  bool take_own() {
    std::deque<size_t>& queue = handed_back_.empty() ? waiting_ : handed_back_;
    if (queue.empty() || !has_room()) {
      return false;
    }
    const size_t first = queue.front();
    const bool pipelines = source_of(first).source->can.pipelines;
    const bool could_wait_for_worker = handed_back_.empty() && !running_.empty() && suits_worker(first);
    if (could_wait_for_worker && (!pipelines || reads_[first].reader == Reader::worker)) {
      return false;
    }
    do {
      own_.push_back(queue.front());
      queue.pop_front();
    } while (pipelines && !could_wait_for_worker && !queue.empty() &&
             reads_[queue.front()].source == reads_[first].source && !reads_[first].statement.is_bulk &&
             !reads_[queue.front()].statement.is_bulk);
    return true;
  }

  void read_own() {
    Assert(!own_.empty() && own_ended_ == 0);
    std::vector<const source::Statement*> flight;
    flight.reserve(own_.size());
    for (const size_t read : own_) {
      flight.push_back(&reads_[read].statement);
    }
    source_of(own_.front()).opened().read(flight, *this);
    while (own_ended_ < own_.size()) {
      receiver_.end_read(own_[own_ended_++]);
    }
    own_.clear();
    own_ended_ = 0;
  }

  void receive(size_t statement, rows::Fields row) override { receiver_.receive(own_[statement], row); }
  void end_timed_statement() override { receiver_.end_read(own_[own_ended_++]); }

  // Anything but a poll may reset the latch, so the workers are polled last before a sleep.
  bool use_idle_time() override {
    return poll_workers() || start_in_workers() || receiver_.use_idle_time() || poll_workers();
  }

  std::deque<OpenSource>& sources_;
  WorkerGroup& workers_;
  size_t parallel_;
  std::span<const Read> reads_;
  Receiver& receiver_;

  std::deque<size_t> waiting_;
  std::deque<size_t> handed_back_;
  std::vector<size_t> own_;  // what the caller is reading now, all from one source
  size_t own_ended_ = 0;
  std::vector<Worker*> running_;
};

// A source does not say which column a value in its error is from, so where there are masks no value is shown.
void withhold_values(const Error& error, bool has_masks) {
  const auto is_from = [&](std::string_view line) { return error.context.find(line) != std::string::npos; };
  // A local query has no server, but may read a file.
  if (has_masks && transform::may_quote_value(error.sqlstate) &&
      (is_from("reading from server") || is_from("reading CSV from"))) {
    throw transform::without_values(error);
  }
}

// SQL that runs here has its keys as constants, and the server and postgres_fdw quote it in an error's context.
void withhold_keys(Error error, std::span<const Read> reads) {
  const size_t length = error.context.size();
  const auto drop_lines_through = [&](std::string_view text) {
    if (const size_t start = error.context.rfind(text); !text.empty() && start != std::string::npos) {
      const size_t end = error.context.find('\n', start + text.size());
      error.context.erase(0, end == std::string::npos ? end : end + 1);
    }
  };
  for (const Read& read : reads) {
    drop_lines_through(read.statement.sql);
  }
  drop_lines_through("remote SQL command: ");
  if (error.context.size() < length) {
    throw std::move(error);
  }
}

}  // namespace

source::Snapshot& OpenSource::join(const Assignment& assignment) {
  if (snapshot == nullptr || shared != assignment.shared) {
    snapshot.reset();  // it points to the access that is replaced
    *this = {source::make_source(assignment.server), assignment.access, assignment.shared};
  }
  return opened();
}

Readers::Readers(int parallel) : parallel_(std::max(parallel, 1)), workers_(std::make_unique<WorkerGroup>()) {
  source::take_remarks();  // those of a call that has failed
}

Readers::~Readers() = default;

size_t Readers::add_source(std::shared_ptr<const source::Source> source, source::Access access, std::string snapshot) {
  sources_.push_back({std::move(source), std::move(access), std::move(snapshot)});
  return sources_.size() - 1;
}

void Readers::read(std::span<const Read> reads, Receiver& receiver) {
  const auto withhold = [&](const Error& error) {
    withhold_values(error, has_masks_);
    if (has_masked_keys_) {
      withhold_keys(error, reads);
    }
  };
  try {
    Dispatch(sources_, *workers_, parallel_, reads, receiver).run();
  } catch (const Error& error) {
    withhold(error);
    throw;
  } catch (const pg::CaughtError& error) {
    withhold(error.to_error());
    throw;
  }
}

Assignment Readers::assignment_for(const Read& read) { return assignment_of(sources_.at(read.source), read); }

void Readers::rethrow(const Error& error) const {
  withhold_values(error, has_masks_);
  throw error;
}

void Readers::finish() {
  workers_->dismiss();
  for (OpenSource& open : sources_) {
    open.snapshot.reset();
    open.shared.clear();
  }
  source::report_remarks();
}

void read_rows(std::shared_ptr<const source::Source> source, source::Access access, source::Statement statement,
               const transform::ColumnMap& map, const std::function<void(rows::Row)>& visit, std::string snapshot) {
  struct Visitor final : Receiver {
    Visitor(const transform::ColumnMap& map, const std::function<void(rows::Row)>& visit) : mapper(map), visit(visit) {}
    void receive(size_t /*read*/, rows::Fields fields) override {
      const pg::UseMemory use(row_memory);
      visit(mapper.map(fields));
      row_memory.reset();
    }

    transform::RowMapper mapper;
    const std::function<void(rows::Row)>& visit;
    pg::Memory row_memory;
  } visitor(map, visit);
  Readers readers(1);
  const Read read{readers.add_source(std::move(source), std::move(access), std::move(snapshot)), std::move(statement)};
  readers.read({&read, 1}, visitor);
  readers.finish();
}

}  // namespace lu::pool
