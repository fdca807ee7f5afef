#include "write/local_target.hpp"

#include "pg/progress.hpp"
#include "plan/load_plan.hpp"
#include "write/late_indexes.hpp"
#include "write/local_keys.hpp"
#include "write/local_objects.hpp"
#include "write/provenance.hpp"

namespace lu::write {
namespace {

// A BEFORE trigger may skip or change a row, so the plan to write it proves nothing.
bool has_before_triggers(const LocalTable& table) {
  return std::ranges::any_of(table.leaves(), [](const LocalTable::Leaf& leaf) {
    const TriggerDesc* const triggers = leaf.relation->trigdesc;
    return triggers != nullptr && (triggers->trig_insert_before_row || triggers->trig_update_before_row);
  });
}

// Most parents are among the staged rows, which spares a search of their table.
class StagedKeyFinder final : public LocalKeyFinder {
 public:
  explicit StagedKeyFinder(LocalTarget& target)
      : LocalKeyFinder(target.definitions, target.references, target.snapshot),
        target_(target),
        to_staged_key_(target.references.all.size()) {
    for (size_t number = 0; number < to_staged_key_.size(); ++number) {
      const auto& [key, child, parent] = target.references.all[number];
      if (child.table != outside && parent.is_whole && parent.columns == target[parent.table].staged.key_columns() &&
          target[child.table].staged.size() > 0 && !has_before_triggers(target[parent.table].local)) {
        to_staged_key_[number].emplace(child.columns, parent.columns);
      }
    }
  }

  bool supplies(size_t reference, rows::Key key) override {
    const rows::Entry* const parent = staged_parent(reference, key);
    return parent != nullptr && parent->will_write;
  }

  // A parent that the call has matched is locked where it is.
  void look_up(std::span<KeyLookup> lookups) override {
    for (KeyLookup& lookup : lookups) {
      if (lookup.purpose == KeyLookup::Purpose::parents && to_staged_key_[lookup.reference]) {
        RowReader locker = target_.reader(target_.references.all[lookup.reference].parent.table);
        for (uint32 key = 0; key < lookup.keys.size(); ++key) {
          pg::check_for_interrupts();
          const rows::Entry* const parent = staged_parent(lookup.reference, lookup.keys[key]);
          lookup.found[key] =
              parent != nullptr && parent->place.exists() && locker.lock_if_current(parent->place, LockTupleKeyShare);
        }
      }
    }
    LocalKeyFinder::look_up(lookups);
  }

 private:
  // The source has the row as it is, without that parent.
  [[nodiscard]] bool may_be_orphan(size_t reference, rows::Place place, rows::Row row) const override {
    const auto& [key, child, parent] = target_.references.all[reference];
    if (target_.tolerated == nullptr || !target_.tolerated->has(key) || !child.is_whole) {
      return false;
    }
    TargetTable& children = target_[child.table];
    if (const uint32 entry = children.staged.find_local(place, row); entry != rows::absent) {
      return children.staged.judge(entry).fetched || children.found_on_source.contains(entry);
    }
    // Nothing leads from a row without a key that the call has inserted to its entry.
    RowReader now(children.local, SnapshotSelf);
    return children.staged.has_keyless_rows() && now.try_read(place) && now.was_written_by_this_transaction(place) &&
           !target_.reader(child.table).try_read(place);
  }

  const rows::Entry* staged_parent(size_t reference, rows::Key key) {
    if (!to_staged_key_[reference]) {
      return nullptr;
    }
    rows::StagedTable& parents = target_[target_.references.all[reference].parent.table].staged;
    const uint32 entry = parents.keys().find(to_staged_key_[reference]->convert(key));
    return entry == rows::absent ? nullptr : &parents[entry];
  }

  LocalTarget& target_;
  std::vector<std::optional<rows::KeyReader>> to_staged_key_;  // by reference
};

Error violation_error(const LocalTarget& target, const Violation& violation) {
  const auto& [key, child, parent] = violation.reference;
  if (violation.kind == Violation::Kind::lost_parent) {
    return violation.error(cat("removing a row of table ", target.table(parent.table).label))
        .with_detail(cat("Key ", rows::describe_key(violation.columns, violation.key), " is still referenced by ",
                         violation.holder.empty() ? "a row" : cat("row ", violation.holder), " of table ",
                         key.child_table.label, "."))
        .with_hint("No referential action runs. Delete or change the referencing row first, or sync its instance too.");
  }
  const TableDef& table = target.table(child.table);
  if (violation.kind == Violation::Kind::mixed_nulls) {
    return violation.error(cat("row ", rows::describe_row(table, violation.row), " of table ", table.label))
        .with_hint("Correct the row on the source.");
  }
  return violation.error(cat("a row for table ", table.label))
      .with_hint("Either the source lacks that row, or no population fetches it. lu.discover adds missing links.");
}

// All locks come before any write, and in one order, so that two calls wait for each other in one direction only.
void lock_places(const LocalTable& table, std::vector<std::pair<rows::Place, LockTupleMode>> locks, Snapshot snapshot) {
  if (locks.empty()) {
    return;
  }
  std::ranges::sort(locks, {}, [](const auto& lock) { return lock.first.number(); });
  RowReader reader(table, snapshot);
  for (const auto& [place, mode] : locks) {
    pg::check_for_interrupts();
    reader.lock(place, mode);
  }
}

void lock_rows(TargetTable& target, const Changes& changes, Snapshot snapshot) {
  std::vector<std::pair<rows::Place, LockTupleMode>> locks;
  locks.reserve(changes.updates.size() + changes.deletes.size());
  for (const uint32 entry : changes.updates) {
    locks.emplace_back(target.staged[entry].place, LockTupleNoKeyExclusive);
  }
  for (const uint32 entry : changes.deletes) {
    locks.emplace_back(target.staged[entry].place, LockTupleExclusive);
  }
  lock_places(target.local, std::move(locks), snapshot);
}

}  // namespace

// The changes to one table.
class LocalTarget::TableChange {
 public:
  TableChange(LocalTarget& target, size_t number, int64 below_order, KeyChecks* keys, Written& written)
      : target_(target),
        number_(number),
        table_(target[number]),
        below_order_(below_order),
        is_trial_(keys == nullptr),
        written_(written),
        rights_(table_.table()),
        sequences_(table_.local),
        writer_(table_.local, target.snapshot,
                {is_trial_ ? Triggers::none : target.triggers_, keys, number, &sequences_, &rights_}),
        merged_(table_.staged.width()) {}

  void write(Changes& changes, LateLeaf* late) {
    late_ = late;
    // A trial also takes away the rows of later orders, which is no DELETE of the user's.
    if (!changes.deletes.empty() && !is_trial_) {
      rights_.require(ACL_DELETE);
    }
    const auto remove = [&](uint32, rows::Place place) { writer_.remove(place); };
    statement(CMD_DELETE, changes.deletes, remove);
    statement(CMD_UPDATE, changes.updates, [&](uint32 entry, rows::Place place) {
      table_.staged.merge(entry, merged_, below_order_);
      if (!writer_.update(place, merged_, target_.careful_)) {
        replaced_.push_back(entry);
      }
    });
    statement(CMD_DELETE, replaced_, remove);
    insert_rows(changes.inserts);
    written_.sequences.push_back(std::move(sequences_));
  }

 private:
  template <typename Write>
  void statement(CmdType command, const std::vector<uint32>& entries, Write write) {
    if (entries.empty()) {
      return;
    }
    writer_.begin(command, command == CMD_INSERT ? late_ : nullptr);
    for (const uint32 entry : entries) {
      const pg::UseMemory use(row_memory_);
      pg::check_for_interrupts();
      write(entry, table_.staged[entry].place);
      pg::progress::count_row(table_.table().oid);
      row_memory_.reset();
    }
    writer_.end();
  }

  void insert_rows(std::vector<uint32>& entries) {
    if (entries.empty() && replaced_.empty()) {
      return;
    }
    if (table_.rows_may_be_shared) {
      sort_by_key(entries);
    }
    transform::RowDefaults defaults(table_.table(), table_.local.relation(), target_.skipped_);
    replaced_.insert(replaced_.end(), entries.begin(), entries.end());
    const Fingerprints fingerprints(table_.local);
    statement(CMD_INSERT, replaced_, [&](uint32 entry, rows::Place place) {
      const bool is_owned = table_.staged.merge(entry, merged_, below_order_).owned;
      if (place.exists()) {
        writer_.merge_with_old(place, merged_);
      } else {
        rights_.require(ACL_INSERT, merged_.given);
        defaults.complete(merged_, &table_.drawn, entry, is_trial_);
      }
      if (const auto other = target_.careful_ ? writer_.find_conflict(merged_.row()) : std::nullopt) {
        written_.conflicts.push_back(conflict_at(*other));
      } else if (const std::optional<rows::Row> row = writer_.insert(merged_.row());
                 row && (!is_owned || place.exists() || table_.reports_owned_inserts)) {
        written_.inserted.push_back({number_, entry, fingerprints.of(*row)});
      }
    });
  }

  void sort_by_key(std::vector<uint32>& entries) {
    const auto keyless = std::stable_partition(entries.begin(), entries.end(),
                                               [&](uint32 entry) { return table_.staged[entry].has_key; });
    std::stable_sort(entries.begin(), keyless, [&](uint32 a, uint32 b) {
      pg::check_for_interrupts();
      return table_.staged.keys().less(a, b);
    });
  }

  Conflict conflict_at(rows::Place place) {
    const TableDef& table = table_.table();
    RowReader any_version(table_.local, SnapshotAny);
    const rows::Row other = any_version.read(place);
    Error error =
        Error(sqlstate::unique_violation, cat("two rows of table ", table.label, " conflict on a unique value"))
            .with_detail(cat("Source row ", rows::describe_row(table, merged_.row()), " cannot be written beside row ",
                             rows::describe_row(table, other), "."))
            .with_hint(
                "Change or delete one of them, or sync the instance that the second belongs to in the same call.");
    error.schema = table.schema;
    error.table = table.name;
    if (target_.reader(number_).try_read(place)) {
      return {number_, table_.staged.add_local(place, other), std::move(error)};
    }
    if (any_version.was_written_by_this_transaction(place)) {
      throw Error(std::move(error));
    }
    throw concurrent_change(table);
  }

  LocalTarget& target_;
  size_t number_;
  TargetTable& table_;
  int64 below_order_;
  bool is_trial_;  // it is always rolled back, so keys need not hold
  Written& written_;
  Rights rights_;
  Sequences sequences_;
  ChangeWriter writer_;
  LateLeaf* late_ = nullptr;
  pg::Memory row_memory_;
  rows::MergedRow merged_;
  std::vector<uint32> replaced_;  // updates that are written as a delete and an insert
};

void TargetTable::match_by_key(Snapshot snapshot) {
  if (matched == staged.size()) {
    return;
  }
  const pg::ScratchMemory memory;
  std::vector<uint32> entries;
  for (uint32 entry = std::exchange(matched, staged.size()); entry < staged.size(); ++entry) {
    if (staged[entry].has_key && !staged[entry].place.exists()) {
      entries.push_back(entry);
    }
  }
  if (!entries.empty()) {
    const auto match = [&](rows::Place place, rows::Row, uint32 entry) { staged[entry].place = place; };
    RowReader(local, snapshot).scan_some(staged.key_columns(), staged.keys(), entries, match);
  }
}

// The rows get half of work_mem. Their index needs about 50 bytes for each besides.
LocalTarget::LocalTarget(std::span<const TableDef> definitions, const References& references,
                         std::span<const SkippedColumn> skipped, Triggers triggers, const std::vector<Columns>& keys,
                         std::span<const rows::Supplier> suppliers)
    : store_(static_cast<size_t>(work_mem) * 512),
      skipped_(skipped),
      triggers_(triggers),
      definitions(definitions),
      references(references) {
  Assert(std::ranges::is_sorted(definitions, {}, &TableDef::oid));
  for (size_t table = 0; table < definitions.size(); ++table) {
    Rights(definitions[table]).require_read();
    tables.emplace_back(definitions[table], keys[table], suppliers, store_);
  }
}

void LocalTarget::tolerate(const Tolerated& constraints) {
  tolerated = &constraints;
  for (TargetTable& table : tables) {
    table.local.tolerate(constraints);
  }
}

void LocalTarget::lock(size_t table, std::span<const rows::Place> places, LockTupleMode mode) {
  std::vector<std::pair<rows::Place, LockTupleMode>> locks;
  std::ranges::transform(places, std::back_inserter(locks), [&](rows::Place place) { return std::pair(place, mode); });
  lock_places(tables[table].local, std::move(locks), snapshot);
}

void LocalTarget::match_by_key() {
  for (TargetTable& table : tables) {
    table.match_by_key(snapshot);
  }
}

void LocalTarget::match_by_value() {
  for (size_t table = 0; table < size(); ++table) {
    if (tables[table].staged.has_keyless_rows()) {
      RowReader present = reader(table);
      write::match_by_value(tables[table].staged, present);
    }
  }
}

std::vector<Changes> LocalTarget::diff(int64 below_order, const TableFilter& is_needed) {
  std::vector<Changes> changes(size());
  for (size_t table = 0; table < size(); ++table) {
    if (tables[table].staged.size() > 0 && (!is_needed || is_needed(definitions[table]))) {
      RowReader present = reader(table);
      changes[table] = write::diff(tables[table].staged, present, below_order);
    }
  }
  return changes;
}

std::vector<Counts> LocalTarget::finish() {
  match_by_key();
  std::vector<Changes> changes = diff();
  if (const Written written = write(changes); !written.conflicts.empty()) {
    throw written.conflicts.front().error;
  }
  std::vector<Counts> counts;
  counts.reserve(size());
  for (size_t table = 0; table < size(); ++table) {
    counts.push_back(changes[table].counts(definitions[table].oid));
  }
  return counts;
}

// The source may have been given the same NOT VALID constraint since it was described.
Written LocalTarget::write(std::vector<Changes>& changes) {
  const auto may_be_stale = [&](std::string_view state) {
    return tolerated != nullptr && tolerated->is_one_sided() &&
           (state == sqlstate::foreign_key_violation || state == sqlstate::check_violation ||
            state == sqlstate::not_null_violation);
  };
  try {
    return apply(changes, rows::StagedTable::every_order, nullptr);
  } catch (Error& error) {
    error.retry = may_be_stale(error.sqlstate) ? Retry::stale_source : error.retry;
    throw;
  } catch (const pg::CaughtError& error) {
    if (may_be_stale(error.sqlstate())) {
      throw error.to_error().with_retry(Retry::stale_source);
    }
    throw;
  }
}

Written LocalTarget::try_out(int64 below_order, const TableFilter& is_needed, const std::function<void()>& read) {
  std::vector<Changes> changes = diff(below_order, is_needed);
  return apply(changes, below_order, read);
}

// Nearly every write meets no unique value in its way, so the first try does not look for one. A careful try can still
// fail, since another call may insert the row between the look and the insert.
Written LocalTarget::apply(std::vector<Changes>& changes, int64 below_order, const std::function<void()>& read) {
  Written written;
  pg::with_retries({Retry::conflict, Retry::lost_race}, [&](Retry after) {
    if (after != Retry::no) {
      careful_ = true;
      std::ranges::for_each(tables, LateIndexes::reopen_indexes, &TargetTable::local);
    }
    written = apply_once(changes, below_order, read != nullptr);
    if (written.conflicts.empty() && read) {
      read();
    }
    return written.conflicts.empty() && !read ? pg::Outcome::keep : pg::Outcome::roll_back;
  });
  return written;
}

// A CHECK may call a function that reads the row which its own row references. Then parents come first, and each table
// sees what has been written before it.
void LocalTarget::write_tables(const std::vector<Changes>& changes, const std::function<void(size_t)>& write_table) {
  std::vector<size_t> order(size());
  std::iota(order.begin(), order.end(), 0);
  const bool reads_parents = std::ranges::any_of(
      order, [&](size_t table) { return definitions[table].has_user_checks && !changes[table].empty(); });
  if (reads_parents) {
    order.clear();
    for (const plan::LoadGroup& group : plan::load_groups(references.parents())) {
      order.insert(order.end(), group.tables.begin(), group.tables.end());
    }
  }
  for (const size_t table : order) {
    if (changes[table].empty()) {
      continue;
    }
    if (reads_parents) {
      pg::call([]() noexcept {
        CommandCounterIncrement();
        PushCopiedSnapshot(GetTransactionSnapshot());
      });
    }
    write_table(table);
    if (reads_parents) {
      pg::call([]() noexcept { PopActiveSnapshot(); });
    }
  }
}

Written LocalTarget::apply_once(std::vector<Changes>& changes, int64 below_order, bool is_trial) {
  const pg::ScratchMemory memory;
  int64 rows = 0;
  for (const Changes& own : changes) {
    rows += std::ssize(own.inserts) + std::ssize(own.updates) + std::ssize(own.deletes);
  }
  if (!is_trial) {
    pg::progress::begin(pg::progress::Phase::writing, rows);
  }
  for (size_t table = 0; table < size(); ++table) {
    lock_rows(tables[table], changes[table], snapshot);
  }
  Written written;
  StagedKeyFinder finder(*this);
  KeyChecks keys(references, finder, [&](const Violation& violation) { throw violation_error(*this, violation); });
  if (tolerated != nullptr) {
    keys.tolerate(*tolerated);
  }
  begin_after_triggers();
  std::optional<LateIndexes> late;
  if (index_runner_ && !is_trial && !careful_ && LateIndexes::pays(changes)) {
    late.emplace(index_runner_, triggers_, skipped_);
  }
  write_tables(changes, [&](size_t table) {
    LateLeaf* const leaves = late ? late->prepare(tables[table], changes[table]) : nullptr;
    TableChange(*this, table, below_order, is_trial ? nullptr : &keys, written).write(changes[table], leaves);
  });
  if (late) {
    late->complete();
  }
  if (written.conflicts.empty() && !is_trial) {
    pg::progress::enter(pg::progress::Phase::checking_keys);
    keys.run();
    fire_after_triggers();
    remove_released_objects(*this, changes);
  } else {
    pg::call([]() noexcept { CommandCounterIncrement(); });
  }
  return written;
}

}  // namespace lu::write
