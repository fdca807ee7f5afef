// Makes calls take turns where no write of theirs would: at a new row without a key, which no unique index keeps them
// from inserting twice, and at a row that one needs but leaves unchanged.
#include "sync/safeguards.hpp"

#include "catalog/definitions.hpp"
#include "unit/link_roles.hpp"

namespace lu::sync {
namespace {

// Classes of advisory locks that SQL cannot take.
enum class LockClass : uint16 { table = 0x6C6B, row };

// Whether the link brings each of its rows to one instance only. A table in a cycle has two ways in, so this ends.
bool is_exclusive(const unit::Model& model, const unit::Link& link) {
  if (!link.owns() || link.is_root() || (link.parent_columns == model.id_columns() && !has_list(link.columns))) {
    return link.owns();
  }
  const std::vector<size_t>& above = model.owning_links[link.parent];
  return unit::has_one_parent(model, link) &&
         (link.parent == model.root || (above.size() == 1 && is_exclusive(model, model.links[above.front()])));
}

bool has_other_units(const ReadPlan& plan, Oid table) {
  if (!plan.has_other_units.contains(table)) {
    plan.has_other_units[table] = catalog::units_filling({&table, 1}).size() > 1;
  }
  return plan.has_other_units[table];
}

// A population that adds rows to the table.
struct IncomingLink {
  IncomingLink(const unit::Model& model, const ReadPlan& plan, size_t step, const write::LocalTable& table)
      : supplier(plan.suppliers[step]),
        shares(!is_exclusive(model, model.links[step]) || has_other_units(plan, table.table().oid)),
        key(plan.steps[step].link.columns),
        filter(table.layout(), *plan.steps[step].link.population) {}

  // A row that an exclusive link has brought to this call has its parent here, so it takes another link to share it.
  bool could_bring_to_others(const rows::StagedTable& staged, uint32 entry, rows::Row row) {
    const bool has_brought = staged.has_version(entry, [&](const rows::Supplier& by) { return &by == &supplier; });
    if (has_brought) {
      return shares;
    }
    bool has_key = false;
    key.for_each(row, [&](rows::Key) { has_key = true; });
    return has_key && filter.passes(row);
  }

  const rows::Supplier& supplier;
  bool shares;
  rows::KeyReader key;
  transform::RowFilter filter;
};

// The hashes of the new rows that another call could insert too. It stops when there are too many to lock.
std::set<uint32> shareable_rows(const unit::Model& model, const ReadPlan& plan, std::span<const size_t> steps,
                                write::TargetTable& target, const std::vector<uint32>& inserts) {
  std::deque<IncomingLink> incoming;
  for (const size_t step : steps) {
    incoming.emplace_back(model, plan, step, target.local);
  }
  if (incoming.size() == 1 && !incoming.front().shares) {
    return {};
  }
  std::set<uint32> hashes;
  rows::MergedRow merged(target.staged.width());
  rows::RowMemory memory;
  for (size_t i = 0; i < inserts.size() && std::ssize(hashes) <= max_locks_per_xact; ++i) {
    memory.next_row();
    if (target.staged[inserts[i]].has_key) {
      continue;
    }
    target.staged.merge(inserts[i], merged);
    const auto shares = [&](IncomingLink& link) {
      return link.could_bring_to_others(target.staged, inserts[i], merged.row());
    };
    if (std::ranges::any_of(incoming, shares)) {
      hashes.insert(write::hash_values(target.local.layout(), merged.given, merged.row()));
    }
  }
  return hashes;
}

// A transaction that has used up its share of the lock table locks whole tables instead.
void lock_keyless_rows(Oid table, const std::set<uint32>& hashes) {
  static FullTransactionId counted_in;
  static int64 row_locks = 0;
  const FullTransactionId now = pg::call([]() noexcept { return GetTopFullTransactionId(); });
  row_locks = (FullTransactionIdEquals(now, counted_in) ? row_locks : 0) + std::ssize(hashes);
  counted_in = now;
  const auto take = [&](LockClass kind, uint32 hash, LOCKMODE mode) {
    LOCKTAG tag;
    SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, table, hash, static_cast<uint16>(kind));
    pg::call(LockAcquire, &tag, mode, false, false);
  };
  if (row_locks > max_locks_per_xact) {
    take(LockClass::table, 0, ExclusiveLock);
    return;
  }
  take(LockClass::table, 0, ShareLock);
  for (const uint32 hash : hashes) {
    take(LockClass::row, hash, ExclusiveLock);
  }
}

// Without keys, in the whole table.
void expect_no_newer_rows(const write::TargetTable& target, const Columns& columns, const rows::KeySet* keys,
                          Snapshot seen) {
  const pg::HeldSnapshot latest = pg::HeldSnapshot::latest();
  write::RowReader earlier(target.local, seen);
  write::RowReader now(target.local, latest.get());
  const auto expect_seen = [&](rows::Place place, rows::Row, uint32) { earlier.read(place); };
  if (keys == nullptr) {
    now.scan_all(expect_seen);
  } else {
    now.scan(columns, *keys, expect_seen);
  }
}

}  // namespace

void take_turn_at_keyless_rows(const unit::Model& model, const ReadPlan& plan, write::LocalTarget& store,
                               const Fetcher& fetcher, const std::vector<write::Changes>& changes) {
  for (size_t table = 0; table < store.size(); ++table) {
    write::TargetTable& target = store[table];
    if (changes[table].inserts.empty() || !target.staged.has_keyless_rows()) {
      continue;
    }
    std::vector<size_t> steps;
    for (size_t step = 0; step < plan.duties.size(); ++step) {
      if (plan.steps[step].link.table == table && plan.suppliers[step].adds_rows()) {
        steps.push_back(step);
      }
    }
    const std::set<uint32> hashes = shareable_rows(model, plan, steps, target, changes[table].inserts);
    if (hashes.empty()) {
      continue;
    }
    lock_keyless_rows(target.table().oid, hashes);
    for (const size_t step : steps) {
      if (const rows::KeySet* const keys = fetcher.keys_of(step);
          keys != nullptr || model.links[step].population->is_whole()) {
        expect_no_newer_rows(target, plan.steps[step].link.columns, keys, store.snapshot);
      }
    }
  }
}

// The key checks lock the parents of the rows that are written.
void hold_unchanged_rows(const unit::Model& model, write::LocalTarget& store, bool is_first_sync) {
  std::vector<bool> lacks_key(store.size());
  for (const unit::Link& link : model.links) {
    lacks_key[link.table] =
        lacks_key[link.table] || (!link.owns() && !link.is_required && !link.population->is_whole());
  }
  for (size_t table = 0; table < store.size(); ++table) {
    rows::StagedTable& staged = store[table].staged;
    std::vector<rows::Place> places;
    for (uint32 entry = 0; (is_first_sync || lacks_key[table]) && entry < staged.size(); ++entry) {
      if (!staged[entry].place.exists() || staged[entry].will_write) {
        continue;
      }
      if (const rows::Verdict verdict = staged.judge(entry);
          verdict.supplied && (verdict.owned ? is_first_sync : lacks_key[table])) {
        places.push_back(staged[entry].place);
      }
    }
    store.lock(table, places, LockTupleKeyShare);
  }
}

}  // namespace lu::sync
