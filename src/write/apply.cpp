#include "write/apply.hpp"

#include "pg/progress.hpp"
#include "write/key_checks.hpp"
#include "write/rights.hpp"
#include "write/row_expression.hpp"
#include "write/table_writer.hpp"

namespace lu::write {
namespace {

using rows::Place;
using rows::Row;

// The changes to one table.
class TableChange {
 public:
  TableChange(Targets& targets, size_t number, Changes& changes, const WriteOptions& options, KeyChecks& key_checks)
      : targets_(targets),
        number_(number),
        target_(targets[number]),
        changes_(changes),
        options_(options),
        key_checks_(key_checks),
        reader_(target_.local, targets.snapshot),
        merged_(target_.staged.width()),
        sequences_(target_.local) {}

  void write(Applied& applied) {
    // A trial also takes away the rows of later orders, which is no DELETE of the user's.
    if (!changes_.deletes.empty() && !options_.is_trial) {
      check_may_delete(target_.table());
    }
    delete_rows(changes_.deletes);
    update_rows();
    delete_rows(replaced_);
    insert_rows(applied.blockers);
    applied.sequences.push_back(std::move(sequences_));
  }

 private:
  template <typename Write>
  void for_each(const std::vector<uint32>& entries, Write write) {
    const pg::UseMemory use(row_memory_);
    for (const uint32 entry : entries) {
      pg::check_for_interrupts();
      write(entry, target_.staged[entry].place);
      pg::progress::count_row(target_.table().oid);
      row_memory_.reset();
    }
  }

  // Leaves the whole new row in merged_. The snapshot still sees the old one after this call has deleted it.
  Row merge_update(uint32 entry, Place place) {
    const Row old = reader_.read(place);
    target_.staged.merge(entry, merged_, options_.below_order);
    merge_with_local(target_.local.layout(), old, merged_, changed_);
    return old;
  }

  void note_written(uint16 leaf, const std::optional<Row>& row, const Row* old) {
    if (row && !options_.is_trial) {
      key_checks_.note_written(number_, leaf, *row, old);
      sequences_.note_written(*row);
    }
  }

  void delete_rows(const std::vector<uint32>& entries) {
    if (entries.empty()) {
      return;
    }
    TableWriter writer(target_.local, CMD_DELETE, options_.triggers, targets_.snapshot);
    for_each(entries, [&](uint32, Place place) {
      key_checks_.note_removed(number_, place.leaf, reader_.read(place), nullptr);
      writer.leaf(place.leaf).remove(place.tid);
    });
    writer.finish();
  }

  void update_rows() {
    if (changes_.updates.empty()) {
      return;
    }
    const WriteRights rights(target_.table(), ACL_UPDATE);
    TableWriter writer(target_.local, CMD_UPDATE, options_.triggers, targets_.snapshot);
    for_each(changes_.updates, [&](uint32 entry, Place place) {
      const Row old = merge_update(entry, place);
      rights.check(changed_);
      LeafWriter& leaf = writer.leaf(place.leaf);
      TupleTableSlot* const row = writer.slot_of(merged_.row());
      if (!leaf.accepts(row) || (options_.careful && leaf.is_constrained(changed_))) {
        replaced_.push_back(entry);
        return;
      }
      const std::optional<Row> written = leaf.update(place.tid, row);
      note_written(place.leaf, written, &old);
      key_checks_.note_removed(number_, place.leaf, old, written ? &*written : &old);
    });
    writer.finish();
  }

  void insert_rows(std::vector<Blocker>& blockers) {
    std::vector<uint32>& entries = changes_.inserts;
    if (entries.empty() && replaced_.empty()) {
      return;
    }
    if (target_.rows_may_be_shared) {
      sort_by_key(entries);
    }
    const WriteRights rights(target_.table(), ACL_INSERT);
    RowDefaults defaults(target_.local, targets_.skipped_columns);
    TableWriter writer(target_.local, CMD_INSERT, options_.triggers, targets_.snapshot);
    for_each(replaced_, [&](uint32 entry, Place place) {
      merge_update(entry, place);
      insert_merged(writer, blockers);
    });
    for_each(entries, [&](uint32 entry, Place) {
      target_.staged.merge(entry, merged_, options_.below_order);
      rights.check(merged_.given);
      defaults.complete(merged_, entry, target_.drawn, options_.is_trial);
      insert_merged(writer, blockers);
    });
    writer.finish();
  }

  void sort_by_key(std::vector<uint32>& entries) {
    const auto keyless = std::stable_partition(entries.begin(), entries.end(),
                                               [&](uint32 entry) { return target_.staged[entry].has_key; });
    std::stable_sort(entries.begin(), keyless, [&](uint32 a, uint32 b) {
      pg::check_for_interrupts();
      return target_.staged.keys().less(a, b);
    });
  }

  void insert_merged(TableWriter& writer, std::vector<Blocker>& blockers) {
    TupleTableSlot* const row = writer.slot_of(merged_.row());
    const uint16 leaf = writer.route(row);
    if (const auto conflict = options_.careful ? writer.leaf(leaf).find_conflict(row) : std::nullopt) {
      blockers.push_back(blocker_at({*conflict, leaf}));
    } else {
      note_written(leaf, writer.insert(leaf, row), nullptr);
    }
  }

  Blocker blocker_at(Place place) {
    const TableDef& table = target_.table();
    RowReader any_version(target_.local, SnapshotAny);
    const Row other = any_version.read(place);
    Error error =
        Error(sqlstate::unique_violation, cat("two rows of table ", table.label, " conflict on a unique value"))
            .with_detail(cat("Source row ", rows::describe_row(table, merged_.row()), " cannot be written beside row ",
                             rows::describe_row(table, other), "."))
            .with_hint(
                "Change or delete one of them, or sync the instance that the second belongs to in the same call.");
    error.schema = table.schema;
    error.table = table.name;
    if (RowReader(target_.local, targets_.snapshot).try_read(place)) {
      return {number_, target_.staged.add_local(place, other), std::move(error)};
    }
    if (any_version.was_written_by_this_transaction(place)) {
      throw Error(std::move(error));
    }
    throw concurrent_change(table);
  }

  Targets& targets_;
  size_t number_;
  Target& target_;
  Changes& changes_;
  const WriteOptions& options_;
  KeyChecks& key_checks_;
  pg::Memory row_memory_;
  RowReader reader_;
  rows::MergedRow merged_;
  std::vector<int> changed_;
  std::vector<uint32> replaced_;  // updates that are written as a delete and an insert
  Sequences sequences_;
};

// All locks come before any write, and in one order, so that two calls wait for each other in one direction only.
void lock_rows(Target& target, const Changes& changes, Snapshot snapshot) {
  std::vector<std::pair<Place, LockTupleMode>> locks;
  locks.reserve(changes.updates.size() + changes.deletes.size());
  for (const uint32 entry : changes.updates) {
    locks.emplace_back(target.staged[entry].place, LockTupleNoKeyExclusive);
  }
  for (const uint32 entry : changes.deletes) {
    locks.emplace_back(target.staged[entry].place, LockTupleExclusive);
  }
  if (locks.empty()) {
    return;
  }
  std::ranges::sort(locks, {}, [](const auto& lock) { return lock.first.number(); });
  RowReader reader(target.local, snapshot);
  for (const auto& [place, mode] : locks) {
    pg::check_for_interrupts();
    reader.lock(place, mode);
  }
}

}  // namespace

Applied apply(Targets& targets, std::span<Changes> changes, const WriteOptions& options) {
  const pg::Memory memory;
  const pg::UseMemory use(memory);
  int64 rows = 0;
  for (const Changes& own : changes) {
    rows += std::ssize(own.inserts) + std::ssize(own.updates) + std::ssize(own.deletes);
  }
  if (!options.is_trial) {
    pg::progress::begin(pg::progress::Phase::writing, rows);
  }
  for (size_t target = 0; target < targets.size(); ++target) {
    lock_rows(targets[target], changes[target], targets.snapshot);
  }
  Applied applied;
  KeyChecks key_checks(targets);
  begin_after_triggers();
  for (size_t target = 0; target < targets.size(); ++target) {
    if (!changes[target].empty()) {
      TableChange(targets, target, changes[target], options, key_checks).write(applied);
    }
  }
  if (applied.blockers.empty() && !options.is_trial) {
    pg::progress::enter(pg::progress::Phase::checking_keys);
    key_checks.run();
    fire_after_triggers();
  } else {
    pg::call([]() noexcept { CommandCounterIncrement(); });
  }
  return applied;
}

}  // namespace lu::write
