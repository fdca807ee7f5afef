// Shares the reads of one read between the caller and its workers.
#pragma once

#include "pool/worker.hpp"

namespace lu::pool {

struct OpenSource {
  source::Snapshot& opened() { return *(snapshot == nullptr ? snapshot = source->open(access, shared) : snapshot); }

  std::shared_ptr<const source::Source> source;
  source::Access access;
  std::unique_ptr<source::Snapshot> snapshot;  // the caller's
  std::string shared;                          // once the snapshot has been shared, or if it is another's
  bool refuses_workers = false;
};

class Dispatch : private source::RowSink {
 public:
  Dispatch(std::deque<OpenSource>& sources, WorkerGroup& workers, size_t parallel, std::span<const Read> reads,
           Receiver& receiver);

  void run();

 private:
  [[nodiscard]] OpenSource& source_of(size_t read) const { return sources_.at(reads_[read].source); }
  [[nodiscard]] bool has_room() const { return running_.size() + (own_.empty() ? 0 : 1) < parallel_; }
  bool suits_worker(size_t read);
  bool start_in_workers();
  Assignment assignment_for(size_t read);
  bool poll_workers();
  void settle(size_t read, Worker::Progress progress);
  bool take_own();
  void read_own();

  void receive(size_t statement, rows::Fields row) override { receiver_.receive(own_[statement], row); }
  void end_timed_statement() override { receiver_.end_read(own_[own_ended_++]); }
  bool use_idle_time() override;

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

}  // namespace lu::pool
