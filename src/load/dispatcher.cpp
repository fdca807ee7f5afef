#include "load/dispatcher.hpp"

#include "pg/progress.hpp"

namespace lu::load {
namespace {

// Several fit into a worker's queue, so that it writes while the caller reads on.
constexpr size_t relayed_message_bytes = size_t{16} << 10U;

pool::Channel* channel_to_caller = nullptr;  // in a worker

void receive_relayed_rows(source::RowSink& sink) {
  std::vector<rows::Field> fields;
  while (true) {
    std::optional<std::string_view> rows = channel_to_caller->try_receive();
    if (rows && rows->empty()) {
      return;
    }
    if (channel_to_caller->is_closed()) {
      throw Error(sqlstate::internal, "the caller has gone before it had sent all rows");
    }
    if (!rows) {
      pg::wait_for_latch(-1);
    }
    while (rows && !rows->empty()) {
      pg::check_for_interrupts();
      pool::unpack_row(*rows, fields);
      sink.receive(0, fields);
    }
  }
}

std::vector<SentItem> sent_items(const transform::ColumnMap& map) {
  std::vector<SentItem> items;
  items.reserve(map.items.size());
  for (const transform::ColumnMap::Item& item : map.items) {
    items.push_back({item, static_cast<size_t>(item.column - map.target->columns.data()),
                     item.mask == nullptr ? std::nullopt : std::optional(*item.mask)});
  }
  return items;
}

void work_until_closed(pool::Channel& channel, TaskRunner run) {
  pool::OpenSource source;
  while (!channel.is_closed()) {
    if (const std::optional<std::string_view> request = channel.try_receive()) {
      const pg::ScratchMemory memory;
      const std::string answer = run(*request, source, channel);
      if (const std::vector<source::Remark> remarks = source::take_remarks(); !remarks.empty()) {
        channel.send(pool::message_of(Answer::remarks, remarks));
      }
      channel.send(answer);
      // The caller's locks protect the tables. Ours would only fill the lock table.
      pg::call(LockReleaseCurrentOwner, nullptr, 0);
      pg::call(pgstat_report_activity, STATE_IDLE, nullptr);
    } else if (!channel.is_closed()) {
      pg::wait_for_latch(-1);
    }
  }
}

}  // namespace

// Reads a worker's slice, and attends to all workers meanwhile.
class Dispatcher::Relay final : private pool::Receiver {
 public:
  Relay(Dispatcher& dispatcher, Worker& worker) : dispatcher_(dispatcher), worker_(worker) {}

  void run(pool::Read read) {
    read.reader = pool::Reader::caller;
    dispatcher_.reads_.readers.read({&read, 1}, *this);
    if (!rows_.empty()) {
      send();
    }
    send();
  }

 private:
  void receive(size_t /*read*/, rows::Fields row) override {
    pool::pack_row(rows_, row);
    if (rows_.size() >= relayed_message_bytes) {
      send();
    }
  }

  bool use_idle_time() override { return dispatcher_.attend_workers(); }

  // The worker may itself be waiting for us to take its answers.
  void send() {
    while (true) {
      const bool has_progressed = dispatcher_.attend_workers();
      if (worker_.unsent.empty() && worker_.channel->try_send(rows_)) {
        break;
      }
      if (!has_progressed) {
        pg::wait_for_latch(pg::progress::before_sleep(-1));
      }
    }
    rows_.clear();
  }

  Dispatcher& dispatcher_;
  Worker& worker_;
  std::string rows_;
};

void Dispatcher::add_slices(size_t table) {
  for (size_t slice = 0; slice < plan_.table_plans[table].slices.size(); ++slice) {
    slices_.push_back({.table = table, .slice = slice});
  }
}

size_t Dispatcher::start_workers(const char* function, size_t other_tasks) {
  const auto wanted = std::min<size_t>(plan_.request.workers, std::max(slices_.size(), other_tasks));
  processes_ = std::make_unique<pool::ParallelWorkers>(function, static_cast<int>(wanted));
  for (const std::unique_ptr<pool::Channel>& channel : processes_->channels()) {
    workers_.push_back({.channel = channel.get()});
  }
  return workers_.size();
}

// A pass that did anything may have reset the latch, so only one that did nothing ends in a sleep.
void Dispatcher::dispatch() {
  try {
    for (bool is_busy = true; is_busy;) {
      const bool has_progressed = attend_workers();
      if (fed_worker_ != nullptr && fed_worker_->task) {
        Relay(*this, *fed_worker_).run(read_of(*fed_worker_->task));
        fed_worker_ = nullptr;
      }
      is_busy = has_progressed || std::ranges::any_of(workers_, [](const Worker& one) { return one.task.has_value(); });
      if (is_busy && !has_progressed) {
        pg::wait_for_latch(pg::progress::before_sleep(-1));
      }
    }
  } catch (const Error& error) {
    processes_->stop();  // whoever explains the error may need more than parallel mode allows
    reads_.readers.rethrow(error);
  }
}

bool Dispatcher::attend_workers() {
  pg::check_for_interrupts();
  bool has_progressed = false;
  for (Worker& worker : workers_) {
    has_progressed |= worker.task ? poll(worker, *worker.task) : assign(worker);
  }
  return has_progressed;
}

pool::Read Dispatcher::read_of(const Task& task) const {
  const TablePlan& table_plan = plan_.table_plans[task.table];
  pool::Read read{reads_.source, source::select_where(table_plan.selection, table_plan.slices[task.slice])};
  read.statement.is_bulk = true;
  read.bulk.chunk_rows = plan_.request.chunk_rows;
  return read;
}

SliceRead Dispatcher::slice_read(const Task& task, TableDef table) {
  return {reads_.readers.assignment_for(read_of(task)), std::move(table),
          sent_items(*plan_.table_plans[task.table].selection.map), task.is_relayed};
}

// Slices that are written one after another keep the source's order, in which keys often need no sorting. So a table
// gets a second worker only if it is more than one worker's share of what is left.
std::deque<Dispatcher::Task>::iterator Dispatcher::next_slice() {
  int64 bytes_left = 0;
  for (const Task& task : slices_) {
    bytes_left += plan_.table_plans[task.table].estimated_bytes / std::ssize(plan_.table_plans[task.table].slices);
  }
  const auto found = std::ranges::find_if(slices_, [&](const Task& task) {
    return plan_.table_plans[task.table].estimated_bytes * std::ssize(workers_) > bytes_left ||
           std::ranges::none_of(workers_, [&](const Worker& one) {
             return one.task && one.task->table == task.table && one.task->index == InvalidOid;
           });
  });
  return found == slices_.end() ? slices_.begin() : found;
}

bool Dispatcher::assign(Worker& worker) {
  worker.task = urgent_task();
  const bool can_be_fed = plan_.source->can.shares_only_if_quiet && fed_worker_ == nullptr;
  if (!worker.task && !slices_.empty() && (worker.can_read || can_be_fed)) {
    const auto next = next_slice();
    worker.task = *next;
    worker.task->is_relayed = !worker.can_read;
    fed_worker_ = worker.can_read ? fed_worker_ : &worker;
    slices_.erase(next);
    ++source::round_trips;
  }
  if (worker.task) {
    worker.unsent = message_for(*worker.task);
  }
  return worker.task.has_value();
}

bool Dispatcher::poll(Worker& worker, Task& task) {
  if (!worker.unsent.empty() && worker.channel->try_send(worker.unsent)) {
    worker.unsent.clear();
  }
  const std::string& line = plan_.table_plans[task.table].selection.context;
  if (const std::optional<std::string_view> answer = worker.channel->try_receive()) {
    const pg::ErrorContext context(line);
    handle(worker, task, *answer);
    return true;
  }
  if (worker.channel->is_closed()) {
    pg::check_for_interrupts();  // raises the worker's own error, if it has sent one
    throw Error("58000", "a parallel worker exited before it had done its work")
        .with_hint("The server's log says why. Try again.")
        .with_context(line);
  }
  return false;
}

void Dispatcher::handle(Worker& worker, Task& task, std::string_view rest) {
  switch (const auto answer = pool::take<Answer>(rest)) {
    case Answer::rows:
      pg::progress::count_rows(static_cast<int64>(pool::take<size_t>(rest)), plan_.tables[task.table].oid);
      [[fallthrough]];
    case Answer::loaded_keys:
      return receive(task, answer, rest);
    case Answer::remarks:
      std::ranges::for_each(pool::take<std::vector<source::Remark>>(rest), source::add_remark);
      return;
    case Answer::slice_done:
      plan_.table_plans[task.table].written_slices.insert(task.slice);
      [[fallthrough]];
    case Answer::index_done:
      receive(task, answer, rest);
      break;
    case Answer::handed_back:
      worker.can_read = false;
      slices_.push_front(task);
      break;
    case Answer::failed:
      throw pool::take(rest, Error("", ""));
  }
  worker.task.reset();
}

transform::ColumnMap SliceRead::map() const {
  std::vector<transform::ColumnMap::Item> made;
  for (const SentItem& sent : items) {
    made.push_back(sent.item);
    made.back().column = &table.columns.at(sent.column);
    made.back().mask = sent.mask ? std::make_shared<const transform::ColumnMasks>(*sent.mask) : nullptr;
  }
  return {table, std::move(made)};
}

bool SliceSink::read(const SliceRead& slice, pool::OpenSource& source) {
  pg::call(pgstat_report_activity, STATE_RUNNING, slice.assignment.statement.context.c_str());
  if (slice.is_relayed) {
    receive_relayed_rows(*this);
    return true;
  }
  try {
    source.join(slice.assignment).read(std::array{&slice.assignment.statement}, *this);
  } catch (const Error& error) {
    if (source.handover_after(error, has_rows_) == source::Handover::none) {
      throw;
    }
    source.snapshot.reset();
    return false;
  }
  return true;
}

void serve_dispatcher(shm_toc* contents, TaskRunner run) {
  pool::Channel* const channel = pool::attach_to_caller(contents);
  if (channel == nullptr) {
    return;
  }
  channel_to_caller = channel;
  try {
    work_until_closed(*channel, run);
  } catch (const Error& error) {
    // The server's way would lose whether another try may help. Only an abort may follow, so the caller ends us.
    channel->send(pool::message_of(Answer::failed, error));
    while (true) {
      pg::wait_for_latch(-1);
    }
  }
}

}  // namespace lu::load
