// The workers of one Readers. They come from, and go back to, those that this backend keeps warm.
#pragma once

#include "pool/worker.hpp"

namespace lu::pool {

class WorkerGroup {
 public:
  WorkerGroup() = default;
  ~WorkerGroup() { dismiss(); }
  WorkerGroup(const WorkerGroup&) = delete;
  WorkerGroup& operator=(const WorkerGroup&) = delete;

  // Null if all are busy and the server cannot spare another.
  Worker* free_worker();
  void stop_launching() { spare_slots_ = 0; }

  // Keeps the free workers warm, and stops the others.
  void dismiss() noexcept;

 private:
  std::unique_ptr<Worker> launch();

  std::vector<std::unique_ptr<Worker>> workers_;
  std::optional<int> spare_slots_;  // counted once: a worker that is still starting cannot be seen
};

}  // namespace lu::pool
