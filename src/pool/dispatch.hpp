// Shares the tasks of one read between the caller and its workers.
#pragma once

#include "fetch/transaction.hpp"
#include "pool/readers.hpp"
#include "pool/worker_group.hpp"

namespace lu::pool {

struct OpenSource {
  fetch::Source source;
  fetch::Access access;
  std::optional<fetch::Transaction> transaction;  // the caller's, on a PostgreSQL source
  std::string snapshot;                           // once the transaction has exported it
  bool refuses_workers = false;

  fetch::Transaction& connected() { return transaction ? *transaction : transaction.emplace(source, access, snapshot); }
};

class Dispatch : private fetch::RowSink {
 public:
  Dispatch(std::deque<OpenSource>& sources, WorkerGroup& workers, size_t parallel, std::span<const Read> tasks,
           Receiver& receiver);

  void run();

 private:
  [[nodiscard]] OpenSource& source_of(size_t task) const { return sources_.at(tasks_[task].source); }
  [[nodiscard]] bool has_room() const { return running_.size() + (own_.empty() ? 0 : 1) < parallel_; }
  bool suits_worker(size_t task);
  bool start_in_workers();
  Assignment assignment_for(size_t task);
  bool poll_workers();
  void settle(size_t task, Worker::Progress progress);
  bool take_own();
  void read_own();

  void receive(size_t statement, fetch::Fields row) override { receiver_.receive(own_[statement], row); }
  void end_timed_statement() override { receiver_.end_read(own_[own_ended_++]); }
  bool use_idle_time() override;

  std::deque<OpenSource>& sources_;
  WorkerGroup& workers_;
  size_t parallel_;
  std::span<const Read> tasks_;
  Receiver& receiver_;

  std::deque<size_t> waiting_;
  std::deque<size_t> handed_back_;
  std::vector<size_t> own_;  // what the caller is reading now, all from one source
  size_t own_ended_ = 0;
  std::vector<Worker*> running_;
};

}  // namespace lu::pool
