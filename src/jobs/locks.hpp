// What the processes of jobs tell each other through the lock manager. A lock goes with its process, so a kill or a
// restart leaves nothing to clean up. They are advisory locks of classes that SQL cannot take.
#pragma once

#include "pg/base.hpp"

extern "C" {
#include "storage/lock.h"
}

namespace lu::jobs {

enum class Signal : uint16 {
  supervisor = 0x6C75,  // the database's supervisor lives
  starting,             // a transaction that has started a job is still open
  control,              // a transaction changes the job's state or counts
  worker,               // shared by the job's workers
  ready,                // its first worker has prepared it for others
  chunk,                // a worker has taken the chunk
};

class Lock {
 public:
  explicit Lock(Signal signal, int64 job = 0, int32 chunk = 0);

  void take_for_transaction(LOCKMODE mode = ExclusiveLock) const;
  void take(LOCKMODE mode = ExclusiveLock) const;
  [[nodiscard]] bool try_take() const;
  void release() const;

 private:
  LOCKTAG tag_{};
};

struct Holder {
  int pid = 0;
  int32 chunk = 0;
};

std::vector<Holder> holders(Signal signal, int64 job = 0);

}  // namespace lu::jobs
