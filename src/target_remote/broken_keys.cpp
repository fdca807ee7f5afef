// Decides which entities would break a foreign key or a declared link in an environment, before anything is written.
//
// With triggers suppressed nothing else would check the keys, and with triggers firing a referential action would
// already have reached the rows that it must not touch. Only SET NULL and SET DEFAULT may reach rows outside the
// entities, since those rows stay.
#include "target_remote/environment_target.hpp"

namespace lu::target_remote {
namespace {

using Purpose = write::KeyLookup::Purpose;

std::string still_referenced(const write::Reference& reference, rows::Key key) {
  const std::string row =
      cat("row ", rows::describe_key(reference.parent.columns, key), " of table ", reference.key.parent_table.label);
  const ForeignKey::End& child = reference.key.child_table;
  return can_read(child) ? cat(row, " is still referenced from table ", child.label)
                         : cat("removing ", row, " could cascade to table ", child.label,
                               ", which the environment's role cannot read in full");
}

}  // namespace

void EnvironmentTarget::note_changes(size_t table, write::KeyChecks& checks) {
  rows::StagedTable& staged = staged_[table];
  rows::MergedRow merged(staged.width());
  for (const uint32 entry : changes_[table].deletes) {
    checks.note_removed(table, staged.layout(), staged[entry].place.leaf, present_[table].read(staged[entry].place),
                        nullptr);
  }
  for (const uint32 entry : changes_[table].updates) {
    const rows::Row row = written_row(table, entry, merged);
    const rows::Row old = present_[table].read(staged[entry].place);
    checks.note_removed(table, staged.layout(), staged[entry].place.leaf, old, &row);
    if (database_.suppresses_triggers) {
      checks.note_written(table, staged.layout(), write::KeyChecks::any_leaf, row, &old);
    }
  }
  for (size_t i = 0; database_.suppresses_triggers && i < changes_[table].inserts.size(); ++i) {
    staged.merge(changes_[table].inserts[i], merged);
    checks.note_written(table, staged.layout(), write::KeyChecks::any_leaf, merged.row(), nullptr);
  }
}

void EnvironmentTarget::reject_broken_keys() {
  std::map<std::pair<size_t, bool>, rows::KeySet> broken;  // by reference, and whether the parent is lost
  MemoryContext memory = CurrentMemoryContext;
  write::KeyChecks checks(database_.references, *this, [&](const write::Violation& violation) {
    if (violation.kind == write::Violation::Kind::mixed_nulls) {
      throw violation.error(cat("a row of table ", violation.reference.key.child_table.label));
    }
    const pg::UseMemory use(memory);
    broken.try_emplace({violation.number, violation.kind == write::Violation::Kind::lost_parent}, violation.columns)
        .first->second.insert(violation.key);
  });
  checks.tolerate(database_.tolerated);
  for (size_t table = 0; table < staged_.size(); ++table) {
    note_changes(table, checks);
  }
  checks.run();
  for (const auto& [which, keys] : broken) {
    const write::Reference& reference = database_.references.all[which.first];
    which.second ? settle_lost_parents(reference, keys) : reject_missing_parents(reference, keys);
  }
}

// The entities that have a wanted row with one of the keys.
void EnvironmentTarget::reject_missing_parents(const write::Reference& reference, const rows::KeySet& keys) {
  const write::KeyEnd& child = reference.child;
  rows::KeyReader reader(child.columns);
  rows::MergedRow merged(staged_[child.table].width());
  for (size_t entity = 0; entity < entities_.size(); ++entity) {
    for (const WantedRow& row : rows_[entity].wanted) {
      if (row.table != child.table || !staged_[row.table][row.entry].will_write) {
        continue;
      }
      if (const uint32 key = keys.find(reader.read(written_row(row.table, row.entry, merged))); key != rows::absent) {
        reject(entity, cat("a row of table ", database_.tables[row.table].label, " references ",
                           rows::describe_key(child.columns, keys[key]), ", which table ",
                           reference.key.parent_table.label, " lacks in the environment"));
      }
    }
  }
}

// The entities that take one of the keys away are rejected, unless the key clears its children and none of those is a
// wanted row. A row that is only displaced clears nothing.
void EnvironmentTarget::settle_lost_parents(const write::Reference& reference, const rows::KeySet& keys) {
  const size_t table = reference.parent.table;
  write::KeyLookup wanted_children{0, Purpose::children, reference.parent.columns, keys,
                                   std::vector<bool>(keys.size())};
  if (reference.child.table != write::outside) {
    find_among_wanted(wanted_children, reference.child);
  }
  rows::KeyReader reader(reference.parent.columns);
  std::map<bool, std::set<uint32>> cleared;  // by whether their rows are deleted
  const auto settle = [&](size_t entity, PresentRow row) {
    const uint32 key = row.table == table && row.place.exists()
                           ? keys.find(reader.read(present_[table].read(row.place)))
                           : rows::absent;
    if (key == rows::absent || !will_change(table, row.place)) {
      return;
    }
    const rows::Entry entry = staged_[table][entry_at(row)];
    if (clears(entry.will_write ? reference.key.on_update : reference.key.on_delete) && !entry.evicted &&
        !wanted_children.found[key]) {
      cleared[!entry.will_write].insert(key);
    } else {
      reject(entity, still_referenced(reference, keys[key]));
    }
  };
  for (size_t entity = 0; entity < entities_.size(); ++entity) {
    std::ranges::for_each(rows_[entity].present, std::bind_front(settle, entity));
    std::ranges::for_each(rows_[entity].displaced, std::bind_front(settle, entity));
    for (const WantedRow& row : rows_[entity].wanted) {
      settle(entity, {row.table, staged_[row.table][row.entry].place});
    }
  }
  for (const auto& [is_delete, numbers] : cleared) {
    if (database_.suppresses_triggers) {
      key_actions_.add(reference, is_delete, keys, std::vector(numbers.begin(), numbers.end()));
    }
  }
}

void EnvironmentTarget::find_among_wanted(write::KeyLookup& lookup, const write::KeyEnd& end) {
  rows::StagedTable& staged = staged_[end.table];
  rows::KeyReader reader(end.columns, lookup.columns);
  const auto key_in = [&](rows::Row row) { return lookup.keys.find(reader.read(row)); };
  if (lookup.purpose != Purpose::returned || database_.suppresses_triggers ||
      !database_.references.all[lookup.reference].key.has_action) {
    write::for_each_final_row(staged, present_[end.table], [&](rows::Row row, const rows::Verdict&) {
      reader.for_each(row, [&](rows::Key held) {
        if (const uint32 key = lookup.keys.find(held); key != rows::absent) {
          lookup.found[key] = true;
        }
      });
    });
    return;
  }
  // An action reaches the children even if another row takes the key over, so the row itself has to keep it.
  rows::MergedRow merged(staged.width());
  for (const uint32 entry : changes_[end.table].updates) {
    const uint32 key = key_in(present_[end.table].read(staged[entry].place));
    if (key != rows::absent && key == key_in(written_row(end.table, entry, merged))) {
      lookup.found[key] = true;
    }
  }
}

// A key that has been removed can only come back with a wanted row. A child that cannot be read is taken to have a row
// if an action would reach it, and is otherwise left to the environment's own check.
bool EnvironmentTarget::asks_environment(write::KeyLookup& lookup) const {
  const ForeignKey& key = database_.references.all[lookup.reference].key;
  if (lookup.purpose == Purpose::children && !can_read(key.child_table)) {
    lookup.found.assign(lookup.found.size(), key.has_action);
    return false;
  }
  if (lookup.purpose == Purpose::parents && key.comparisons.empty()) {  // a declared link may lead nowhere
    lookup.found.assign(lookup.found.size(), true);
  }
  return lookup.purpose != Purpose::returned && !lookup.open_keys().empty();
}

// Nothing has been written yet. So a key is there if a wanted row has it, or a present row that stays as it is. A
// wanted row may have lost its parent under a declared key, since it has then lost it in the store too.
void EnvironmentTarget::look_up(std::span<write::KeyLookup> lookups) {
  struct Question {
    write::KeyLookup& lookup;
    size_t table;
    std::vector<uint32> numbers;
    bool counts_wanted;
  };
  std::vector<Question> questions;
  std::vector<Command> commands;
  for (write::KeyLookup& lookup : lookups) {
    const write::Reference& reference = database_.references.all[lookup.reference];
    const bool in_child = lookup.purpose == Purpose::children;
    const write::KeyEnd& end = in_child ? reference.child : reference.parent;
    const bool counts_wanted = !end.holds_declared_key;
    if (end.table != write::outside && counts_wanted) {
      find_among_wanted(lookup, end);
    }
    if (!asks_environment(lookup)) {
      continue;
    }
    const Question& question = questions.emplace_back(Question{lookup, end.table, lookup.open_keys(), counts_wanted});
    Command& command = commands.emplace_back();
    select_matching(command, end_sql(reference.key, in_child),
                    match_end(command, reference, in_child, lookup.columns, lookup.keys, question.numbers));
  }
  for (size_t i = 0; const source_pg::Result& answer : commands.empty() ? Results{} : database_.session.run(commands)) {
    const Question& question = questions.at(i++);
    for (int row = 0; row < PQntuples(answer.get()); ++row) {
      const rows::Place place =
          question.table == write::outside ? rows::Place{} : present_[question.table].place_of(answer, row);
      const uint32 entry =
          place.exists() && present_[question.table].has(place) ? entry_at({question.table, place}) : rows::absent;
      if (entry == rows::absent || (!will_change(question.table, place) &&
                                    (question.counts_wanted || !staged_[question.table].judge(entry).supplied))) {
        question.lookup.found[question.numbers.at(key_position(answer, row))] = true;
      }
    }
  }
}

}  // namespace lu::target_remote
