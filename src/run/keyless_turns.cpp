#include "run/keyless_turns.hpp"

#include <bitset>

#include "pg/spi.hpp"

extern "C" {
#include "storage/lock.h"
}

namespace lu::run {
namespace {

// A lock for each row would exhaust the lock table, so rows share them by their hash.
constexpr size_t locks_per_table = 128;
constexpr uint16 keyless_lock_class = 0x6C6B;  // of advisory locks, which SQL cannot take

using LockSet = std::bitset<locks_per_table>;

LockSet locks_for(write::Target& target, const std::vector<uint32>& inserts) {
  LockSet locks;
  stage::MergedRow merged(target.staged.width());
  for (size_t i = 0; i < inserts.size() && !locks.all(); ++i) {
    pg::check_for_interrupts();
    if (!target.staged[inserts[i]].has_key) {
      target.staged.merge(inserts[i], merged);
      locks.set(write::hash_values(target.local.layout(), merged.given, merged.row()) % locks_per_table);
    }
  }
  return locks;
}

void take(const core::Table& table, const LockSet& locks) {
  for (uint32 number = 0; number < locks_per_table; ++number) {
    if (locks[number]) {
      LOCKTAG tag;
      SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, table.oid, number, keyless_lock_class);
      pg::call(LockAcquire, &tag, LOCKMODE{ExclusiveLock}, false, false);
    }
  }
}

void expect_no_newer_rows(const write::Target& target, const stage::Columns& columns, const stage::KeySet& keys,
                          Snapshot seen) {
  const pg::HeldSnapshot latest = pg::HeldSnapshot::latest();
  write::RowReader earlier(target.local, seen);
  write::RowReader(target.local, latest.get()).scan(columns, keys, [&](stage::Place place, stage::Row, uint32) {
    earlier.read(place);
  });
}

}  // namespace

void take_turn_at_keyless_rows(const ReadPlan& plan, write::Targets& targets, const Closure& closure,
                               const std::vector<write::Changes>& changes) {
  for (size_t table = 0; table < targets.size(); ++table) {
    write::Target& target = targets[table];
    const bool could_meet = target.rows_may_be_shared && target.staged.has_keyless_rows();
    const LockSet locks = could_meet ? locks_for(target, changes[table].inserts) : LockSet();
    if (locks.none()) {
      continue;
    }
    take(target.table(), locks);
    for (size_t step = 0; step < plan.duties.size(); ++step) {
      if (const Link& link = plan.steps[step].link; link.table == table && closure.keys_of(step) != nullptr) {
        expect_no_newer_rows(target, link.columns, *closure.keys_of(step), targets.snapshot);
      }
    }
  }
}

}  // namespace lu::run
