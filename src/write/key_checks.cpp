#include "write/key_checks.hpp"

#include "write/diff.hpp"
#include "write/rights.hpp"

namespace lu::write {
namespace {

using rows::Key;
using rows::KeySet;
using rows::Place;
using rows::Row;

bool same_columns(const LocalTable& table, const Columns& columns, Row a, const Row* b) {
  return b != nullptr && std::ranges::all_of(columns, [&](const Column* column) {
           return same_value(table.layout(), column->position, a, *b);
         });
}

// A BEFORE trigger may skip or change a row, so the plan to write it proves nothing.
bool has_before_triggers(const LocalTable& table) {
  return std::ranges::any_of(table.leaves(), [](const LocalTable::Leaf& leaf) {
    const TriggerDesc* const triggers = leaf.relation->trigdesc;
    return triggers != nullptr && (triggers->trig_insert_before_row || triggers->trig_update_before_row);
  });
}

Error violation(const Reference& reference, const TableDef& child, const std::string& message) {
  Error error(sqlstate::foreign_key_violation,
              cat(message, " violates foreign key constraint ", in_quotes(reference.key.name)));
  error.schema = child.schema;
  error.table = child.name;
  error.constraint = reference.key.name;
  return error;
}

}  // namespace

KeyChecks::KeyChecks(Targets& targets)
    : targets_(targets), needed_(targets.references.all.size()), removed_(targets.references.all.size()) {}

KeyChecks::Side& KeyChecks::needed(size_t reference) {
  std::optional<Side>& side = needed_[reference];
  if (!side) {
    const pg::UseMemory use(memory_);
    const Reference& key = targets_.references.all[reference];
    side.emplace(key.child.columns);
    if (key.parent.is_whole && key.parent.columns == targets_[key.parent.table].staged.key_columns() &&
        !has_before_triggers(targets_[key.parent.table].local)) {
      side->to_staged_key.emplace(key.child.columns, key.parent.columns);
    }
  }
  return *side;
}

KeyChecks::Side& KeyChecks::removed(size_t reference) {
  std::optional<Side>& side = removed_[reference];
  const pg::UseMemory use(memory_);
  return side ? *side : side.emplace(targets_.references.all[reference].parent.columns);
}

rows::Entry* KeyChecks::staged_parent(const Reference& reference, Side& side, Key key) {
  key = side.to_staged_key ? side.to_staged_key->convert(key) : nullptr;
  const uint32 entry = key == nullptr ? rows::absent : targets_[reference.parent.table].staged.keys().find(key);
  return entry == rows::absent ? nullptr : &targets_[reference.parent.table].staged[entry];
}

void KeyChecks::note_written(size_t target, uint16 leaf, Row row, const Row* old) {
  for (const size_t number : targets_.references.leaving[target]) {
    const Reference& reference = targets_.references.all[number];
    if (!reference.child.leaves[leaf] || same_columns(targets_[target].local, reference.child.columns, row, old)) {
      continue;
    }
    Side& side = needed(number);
    if (const Key key = side.reader.read(row); key != nullptr) {
      // A parent that this call writes is there, and nobody else can take it away.
      const rows::Entry* const parent = staged_parent(reference, side, key);
      if (parent == nullptr || !parent->will_write) {
        side.keys.insert(key);
      }
    } else if (reference.key.match_full && !std::ranges::all_of(reference.child.columns, [&](auto* column) {
                 return row.nulls[column->position];
               })) {
      const TableDef& table = targets_[target].table();
      throw violation(reference, table, cat("row ", rows::describe_row(table, row), " of table ", table.label))
          .with_detail("MATCH FULL does not allow mixing of null and nonnull key values.")
          .with_hint("Correct the row on the source.");
    }
  }
}

void KeyChecks::note_removed(size_t target, uint16 leaf, Row old, const Row* replacement) {
  for (const size_t number : targets_.references.arriving[target]) {
    const KeyEnd& parent = targets_.references.all[number].parent;
    if (parent.leaves[leaf] && !same_columns(targets_[target].local, parent.columns, old, replacement)) {
      Side& side = removed(number);
      if (const Key key = side.reader.read(old); key != nullptr) {
        side.keys.insert(key);
      }
    }
  }
}

void KeyChecks::run() {
  const std::vector<Reference>& references = targets_.references.all;
  // A child that was committed after a repeatable-read snapshot counts too. Later ones wait for our row locks.
  const pg::HeldSnapshot latest = pg::HeldSnapshot::latest();
  for (size_t number = 0; number < references.size(); ++number) {
    if (const std::optional<Side>& side = removed_[number]; side && !side->keys.empty()) {
      check_no_children(references[number], side->keys, latest.get());
    }
  }
  const pg::HeldSnapshot current = pg::HeldSnapshot::of_statement();
  for (size_t number = 0; number < references.size(); ++number) {
    if (std::optional<Side>& side = needed_[number]; side && !side->keys.empty()) {
      if (side->to_staged_key) {
        side->keys = lock_staged_parents(references[number], *side);
      }
      check_parents_exist(references[number], side->keys, current.get());
    }
  }
}

// A parent that the call has matched is locked where it is. Returns the keys of the others.
KeySet KeyChecks::lock_staged_parents(const Reference& reference, Side& side) {
  KeySet others(reference.child.columns);
  RowReader locker(targets_[reference.parent.table].local, targets_.snapshot);
  for (uint32 number = 0; number < side.keys.size(); ++number) {
    pg::check_for_interrupts();
    const rows::Entry* const parent = staged_parent(reference, side, side.keys[number]);
    if (parent == nullptr || !parent->place.exists() || !locker.lock_if_current(parent->place, LockTupleKeyShare)) {
      others.insert(side.keys[number]);
    }
  }
  return others;
}

void KeyChecks::check_parents_exist(const Reference& reference, const KeySet& needed, Snapshot snapshot) {
  if (needed.empty()) {
    return;
  }
  const auto check = [&](const LocalTable& parent, const Columns& columns) {
    std::vector<uint32> originals;
    const KeySet keys = convert_keys(needed, reference.child.columns, columns, originals);
    std::vector<bool> found(needed.size());
    RowReader locker(parent, snapshot);
    RowReader(parent, snapshot).scan(columns, keys, [&](Place place, Row, uint32 key) {
      locker.lock(place, LockTupleKeyShare);
      found[originals[key]] = true;
    });
    const auto missing = static_cast<uint32>(std::find(found.begin(), found.end(), false) - found.begin());
    if (missing == found.size()) {
      return;
    }
    // If it was here when the sync looked, and the sync left it alone, another transaction has taken it away.
    RowReader(parent, targets_.snapshot).scan(columns, keys, [&](Place place, Row, uint32 key) {
      if (originals[key] == missing && locker.was_changed_by_another_transaction(place)) {
        throw concurrent_change(parent.table());
      }
    });
    const TableDef& child = targets_[reference.child.table].table();
    throw violation(reference, child, cat("a row for table ", child.label))
        .with_detail(cat("Key ", rows::describe_key(reference.child.columns, needed[missing]),
                         " is not present in table ", parent.table().label, "."))
        .with_hint("Either the source lacks that row, or no population fetches it. lu.discover adds missing links.");
  };
  targets_.with_table(reference.parent, reference.key.parent, reference.key.parent_columns, check);
}

void KeyChecks::check_no_children(const Reference& reference, const KeySet& removed, Snapshot snapshot) {
  std::vector<bool> is_back(removed.size());
  targets_.with_table(
      reference.parent, reference.key.parent, reference.key.parent_columns,
      [&](const LocalTable& parent, const Columns& columns) {
        RowReader(parent, snapshot).scan(columns, removed, [&](Place, Row, uint32 key) { is_back[key] = true; });
      });
  const auto check = [&](const LocalTable& child, const Columns& columns) {
    std::vector<uint32> originals;
    const KeySet keys = convert_keys(removed, reference.parent.columns, columns, originals);
    RowReader children(child, snapshot);
    children.scan(columns, keys, [&](Place place, Row row, uint32 key) {
      if (is_back[originals[key]]) {
        return;
      }
      const TableDef& table = child.table();
      // It came after the sync looked, so the row that it references has not been read again.
      if (!children.was_written_by_this_transaction(place) && !RowReader(child, targets_.snapshot).try_read(place)) {
        throw concurrent_change(table);
      }
      const std::string user = may_read(table) ? cat("row ", rows::describe_row(table, row)) : "a row";
      throw violation(reference, table, cat("removing a row of table ", targets_[reference.parent.table].table().label))
          .with_detail(cat("Key ", rows::describe_key(reference.parent.columns, removed[originals[key]]),
                           " is still referenced by ", user, " of table ", table.label, "."))
          .with_hint(
              "No referential action runs. Delete or change the referencing row first, or sync its instance too.");
    });
  };
  targets_.with_table(reference.child, reference.key.child, reference.key.child_columns, check);
}

}  // namespace lu::write
