// Workers that share the caller's transaction: its id, its locks and its uncommitted definitions.
//
// While they live, the caller is in parallel mode too. It may insert rows, but not update or delete any, start a
// command or a subtransaction, or make a file. After an exception, the abort stops the workers and waits for them
// before it removes any file. No destructor can: a worker may be waiting for a buffer that only the abort releases.
#pragma once

#include "pool/channel.hpp"

namespace lu::pool {

// How many could be started now, at most.
int available_parallel_workers();

class ParallelWorkers : NonCopyable {
 public:
  // Starts up to `wanted`, and perhaps none. Each calls this library's `function`.
  ParallelWorkers(const char* function, int wanted);

  // One for each worker.
  [[nodiscard]] std::span<const std::unique_ptr<Channel>> channels() const { return channels_; }
  // Closes the channels, at which each worker has to return, and leaves parallel mode. Throws what any has failed with.
  void finish();
  // Leaves it without waiting for their work. The caller has to abort next.
  void stop();

 private:
  ParallelContext* context_ = nullptr;
  std::vector<std::unique_ptr<Channel>> channels_;
};

// In such a worker. Null if the caller has gone. It stays open until the process exits, so that the caller has the
// worker's error by the time it finds the channel closed.
Channel* attach_to_caller(shm_toc* contents);

}  // namespace lu::pool
