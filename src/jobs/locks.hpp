// What the processes of jobs tell each other through the lock manager. A lock goes with its process, so a kill or a
// restart leaves nothing to clean up. They are advisory locks of classes that SQL cannot take.
#pragma once

#include "pg/base.hpp"

namespace lu::jobs {

// Processes of the previous version may still hold these, so add new ones at the end.
enum class LockKind : uint16 {
  supervisor = 0x6C75,  // the database's supervisor lives
  starting,             // a transaction that has started a job is still open
  control,              // a transaction changes the job's state or counts
  worker,               // shared by the job's workers
  ready,                // its first worker, whose pid is the detail, has prepared it for others
  chunk,                // a worker has taken the chunk that is the detail
  tables,               // shared to add a job to an owner's tables, and exclusive to drop them
  dropping,             // a transaction has dropped a job from such tables
};

// Exclusive and for the session, unless a name or an argument says otherwise.
class Lock {
 public:
  explicit Lock(LockKind kind, int64 job = 0, int32 detail = 0) {
    Assert(job >= 0 && job <= UINT32_MAX);
    SET_LOCKTAG_ADVISORY(tag_, MyDatabaseId, static_cast<uint32>(job), detail, static_cast<uint16>(kind));
  }

  void take(LOCKMODE mode = ExclusiveLock) const { pg::call(LockAcquire, &tag_, mode, true, false); }
  void take_for_transaction(LOCKMODE mode = ExclusiveLock) const { pg::call(LockAcquire, &tag_, mode, false, false); }
  [[nodiscard]] bool try_take() const { return try_acquire(ExclusiveLock, true) != LOCKACQUIRE_NOT_AVAIL; }
  [[nodiscard]] bool try_take_for_transaction(LOCKMODE mode) const {
    return try_acquire(mode, false) != LOCKACQUIRE_NOT_AVAIL;
  }
  void release() const { pg::call(LockRelease, &tag_, ExclusiveLock, true); }

  // How many hold it or wait for it. Unlike pg_locks, this looks up one entry and stops nobody else.
  [[nodiscard]] int requests() const { return pg::call(LockWaiterCount, &tag_); }
  [[nodiscard]] bool is_mine() const { return pg::call(pg::compat::holds_lock, &tag_, ExclusiveLock); }

 private:
  [[nodiscard]] LockAcquireResult try_acquire(LOCKMODE mode, bool for_session) const {
    return pg::call(LockAcquire, &tag_, mode, for_session, true);
  }

  LOCKTAG tag_{};
};

}  // namespace lu::jobs
