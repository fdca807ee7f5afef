// Hands the slices of a plan to parallel workers, whatever those write them to.
//
// A slice counts as written only when its worker has confirmed it. What no worker could do, as when none starts or the
// source refuses them, is left to the caller. But where a source may always refuse them, the caller reads one slice at
// a time for a worker.
#pragma once

#include "load/parallel_messages.hpp"
#include "load/phases.hpp"
#include "pool/parallel_workers.hpp"

namespace lu::load {

// The caller's side.
class Dispatcher : NonCopyable {
 public:
  Dispatcher(Plan& plan, PlanReaders& reads) : plan_(plan), reads_(reads) {}
  virtual ~Dispatcher() = default;

 protected:
  struct Task {
    size_t table = 0;
    size_t slice = 0;
    Oid index = InvalidOid;  // instead of a slice
    int64 received_tuples = 0;
    bool is_relayed = false;
  };

  // These are called in this order. Tables are taken as they were added.
  void add_slices(size_t table);
  // Returns how many have started. Each runs this library's `function`, which calls serve_dispatcher().
  size_t start_workers(const char* function, size_t other_tasks = 0);
  void dispatch();
  void end_workers() { processes_->finish(); }

  // `table` is the plan's, as the worker should see it.
  SliceRead slice_read(const Task& task, TableDef table);

 private:
  struct Worker {
    pool::Channel* channel;
    std::optional<Task> task = {};
    std::string unsent = {};
    bool can_read = true;
  };

  class Relay;

  // One that goes before the slices.
  virtual std::optional<Task> urgent_task() { return std::nullopt; }
  virtual std::string message_for(const Task& task) = 0;
  // Takes all answers but remarks, handed_back and failed. Rows have been counted, and a slice that is done is marked
  // written.
  virtual void receive(Task& task, Answer answer, std::string_view rest) = 0;

  [[nodiscard]] pool::Read read_of(const Task& task) const;
  std::deque<Task>::iterator next_slice();
  bool attend_workers();
  bool assign(Worker& worker);
  bool poll(Worker& worker, Task& task);
  void handle(Worker& worker, Task& task, std::string_view rest);

  Plan& plan_;
  PlanReaders& reads_;
  std::deque<Task> slices_;
  std::unique_ptr<pool::ParallelWorkers> processes_;
  std::vector<Worker> workers_;
  Worker* fed_worker_ = nullptr;  // for which the caller reads
};

// A worker's side.

class SliceSink : private source::RowSink, NonCopyable {
 public:
  // False if the slice has to be handed back. Then no row has been added.
  bool read(const SliceRead& slice, pool::OpenSource& source);

 private:
  virtual void add(rows::Fields fields) = 0;

  void receive(size_t /*statement*/, rows::Fields fields) final {
    has_rows_ = true;
    add(fields);
  }

  bool has_rows_ = false;
};

// Takes a task's message, and returns the answer that ends the task.
using TaskRunner = std::string (*)(std::string_view request, pool::OpenSource& source, pool::Channel& channel);

// The life of a parallel worker.
void serve_dispatcher(shm_toc* contents, TaskRunner run);

}  // namespace lu::load
