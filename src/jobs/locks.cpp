#include "jobs/locks.hpp"

#include "catalog/definitions.hpp"

namespace lu::jobs {

Lock::Lock(Signal signal, int64 job, int32 chunk) {
  SET_LOCKTAG_ADVISORY(tag_, MyDatabaseId, static_cast<uint32>(job), chunk, static_cast<uint16>(signal));
}

void Lock::take_for_transaction(LOCKMODE mode) const { pg::call(LockAcquire, &tag_, mode, false, false); }

void Lock::take(LOCKMODE mode) const { pg::call(LockAcquire, &tag_, mode, true, false); }

bool Lock::try_take() const { return pg::call(LockAcquire, &tag_, ExclusiveLock, true, true) != LOCKACQUIRE_NOT_AVAIL; }

void Lock::release() const { pg::call(LockRelease, &tag_, ExclusiveLock, true); }

std::vector<Holder> holders(Signal signal, int64 job) {
  const catalog::AsExtensionOwner as_owner;
  std::vector<Holder> found;
  for (const pg::Row& row :
       pg::query(R"(
           SELECT DISTINCT pid, objid::bigint FROM pg_locks
           WHERE locktype = 'advisory' AND granted AND database = $1 AND classid::bigint = $2 AND objsubid = $3)",
                 {pg::Value::of(MyDatabaseId), pg::Value::of(job), pg::Value::of(static_cast<int32>(signal))})) {
    found.push_back({static_cast<int>(row[0].integer()), static_cast<int32>(row[1].integer())});
  }
  return found;
}

}  // namespace lu::jobs
