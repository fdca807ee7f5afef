// Decides which entities an environment must not take, once the difference is known and before any of it is written.
//
// The foreign keys are checked beforehand too. With triggers suppressed nothing else would check them, and with
// triggers firing a referential action would already have reached the rows that it must not touch.
#include "target_remote/environment_target.hpp"

namespace lu::target_remote {
namespace {

using Purpose = write::KeyLookup::Purpose;

bool is_at_or_below(const unit::Model& model, size_t table, const std::function<bool(const unit::Link&)>& matches) {
  std::vector<size_t> tables{table};
  for (size_t i = 0; i < tables.size(); ++i) {
    for (const size_t number : model.owning_links[tables[i]]) {
      const unit::Link& link = model.links[number];
      if (!link.is_root() && matches(link)) {
        return true;
      }
      if (!link.is_root() && std::ranges::count(tables, link.parent) == 0) {
        tables.push_back(link.parent);
      }
    }
  }
  return false;
}

bool starts_at_key(const unit::Model& model, const unit::Link& link) {
  const Names columns = names_of(link.parent_columns);
  return std::ranges::any_of(model.tables[link.parent].keys, [&](const Names& key) {
    return std::ranges::all_of(key, [&](const std::string& name) { return std::ranges::count(columns, name) > 0; });
  });
}

// Whether the table is at or below a link whose value several parent rows can have, such as a customer's address.
bool has_common_rows(const unit::Model& model, size_t table) {
  return is_at_or_below(model, table, [&](const unit::Link& link) { return !starts_at_key(model, link); });
}

// Whether two entities can own one row of the table: in that way, or through two links.
bool has_shared_rows(const unit::Model& model, size_t table) {
  return is_at_or_below(model, table, [&](const unit::Link& link) {
    return model.owning_links[link.table].size() > 1 || !starts_at_key(model, link);
  });
}

}  // namespace

void EnvironmentTarget::reject(size_t entity, std::string reason) {
  const auto [earlier, is_first] = rejections.try_emplace(entities_[entity].id, reason);
  earlier->second = std::min(earlier->second, reason);  // so that it does not depend on the order of the rows
}

bool EnvironmentTarget::will_change(size_t table, rows::Place place) {
  rows::StagedTable& staged = staged_[table];
  const uint32 entry = staged.find_local(place, present_[table].read(place));
  return entry != rows::absent && (staged[entry].will_write || write::is_leaving(staged[entry], staged.judge(entry)));
}

void EnvironmentTarget::reject_foreign_rows(size_t entity) {
  bool differs = std::ranges::any_of(rows_[entity].present,
                                     [&](const PresentRow& row) { return will_change(row.table, row.place); });
  for (const auto& [table, number, is_owned] : rows_[entity].wanted) {
    rows::StagedTable& staged = staged_[table];
    const rows::Entry& entry = staged[number];
    differs = differs || (is_owned && entry.will_write);
    if (!entry.place.exists() && !database_.tables[table].may_insert) {
      reject(entity, cat("the environment lacks a row of table ", staged.table().label,
                         ", and its role has no INSERT privilege on that table"));
    }
    // Entities may have a row in common, such as an address. If it is as it should be, nothing is overwritten.
    if (is_owned && entry.has_key && entry.place.exists() && !entry.locally_owned &&
        (entry.will_write || !has_common_rows(model_, table))) {
      reject(entity, cat("row ", rows::describe_key(staged.key_columns(), staged.keys()[number]), " of table ",
                         staged.table().label, " is another entity's in the environment"));
    }
  }
  // An exact copy passes: a task whose own transaction was rolled back leaves one, and writing it changes nothing.
  if (differs && !entities_[entity].is_ours &&
      std::ranges::count(rows_[entity].present, model_.root, &PresentRow::table) > 0) {
    reject(entity,
           "the environment has a root row with this id that no task loaded, or only one that was rolled back; adopt "
           "=> true takes it over");
  }
}

void EnvironmentTarget::reject_reserved_rows() {
  std::optional<std::map<std::pair<size_t, uint64>, std::string>> holders;  // seldom needed, and it takes round trips
  for (size_t entity = 0; !reserved_.empty() && entity < entities_.size(); ++entity) {
    for (const auto& [table, place] : rows_[entity].present) {
      if (!will_change(table, place) || !has_shared_rows(model_, table)) {
        continue;
      }
      if (!holders) {
        holders = find_reserved_rows();
      }
      if (const auto holder = holders->find({table, place.number()}); holder != holders->end()) {
        reject(entity, cat("it would change a row of table ", model_.tables[table].label,
                           " that it shares with entity ", holder->second, ", which another role has reserved"));
      }
    }
  }
}

// The columns that a wanted row does not give keep their present values.
rows::Row EnvironmentTarget::written_row(size_t table, uint32 entry, rows::MergedRow& merged) {
  staged_[table].merge(entry, merged);
  if (const rows::Place place = staged_[table][entry].place; place.exists()) {
    std::vector<int> changed;
    write::merge_with_present(staged_[table].layout(), present_[table].read(place), merged, changed);
  }
  return merged.row();
}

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
  for (size_t table = 0; table < staged_.size(); ++table) {
    note_changes(table, checks);
  }
  checks.run();
  for (const auto& [which, keys] : broken) {
    reject_holders(database_.references.all[which.first], which.second, keys);
  }
  Assert(broken.empty() || !rejections.empty());
}

// The entities that have a present row with one of the lost keys, or a wanted row with one of the missing keys.
void EnvironmentTarget::reject_holders(const write::Reference& reference, bool is_lost, const rows::KeySet& keys) {
  const ForeignKey& key = reference.key;
  const write::KeyEnd& end = is_lost ? reference.parent : reference.child;
  const std::string& table = database_.tables[end.table].label;
  rows::KeyReader reader(end.columns);
  const auto check = [&](size_t entity, rows::Row row) {
    const uint32 number = keys.find(reader.read(row));
    if (number == rows::absent) {
      return;
    }
    const std::string values = rows::describe_key(end.columns, keys[number]);
    reject(entity,
           !is_lost ? cat("a row of table ", table, " references ", values, ", which table ", key.parent_table.label,
                          " lacks in the environment")
           : key.child_table.is_readable
               ? cat("row ", values, " of table ", table, " is still referenced from table ", key.child_table.label)
               : cat("removing row ", values, " of table ", table, " could cascade to table ", key.child_table.label,
                     ", which the environment's role cannot read in full"));
  };
  rows::MergedRow merged(staged_[end.table].width());
  for (size_t entity = 0; entity < entities_.size(); ++entity) {
    for (const PresentRow& row : rows_[entity].present) {
      if (is_lost && row.table == end.table) {
        check(entity, present_[row.table].read(row.place));
      }
    }
    for (const WantedRow& row : rows_[entity].wanted) {
      if (!is_lost && row.table == end.table && staged_[row.table][row.entry].will_write) {
        check(entity, written_row(row.table, row.entry, merged));
      }
    }
  }
}

void EnvironmentTarget::find_among_wanted(write::KeyLookup& lookup, const write::KeyEnd& end) {
  rows::StagedTable& staged = staged_[end.table];
  rows::KeyReader reader(end.columns, lookup.columns);
  const auto key_in = [&](rows::Row row) { return lookup.keys.find(reader.read(row)); };
  const bool runs_action = database_.references.all[lookup.reference].key.has_action && !database_.suppresses_triggers;
  if (lookup.purpose != Purpose::returned || !runs_action) {
    write::for_each_final_row(staged, present_[end.table], [&](rows::Row row, const rows::Verdict&) {
      if (const uint32 key = key_in(row); key != rows::absent) {
        lookup.found[key] = true;
      }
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
  if (lookup.purpose == Purpose::children && !key.child_table.is_readable) {
    lookup.found.assign(lookup.found.size(), key.has_action);
    return false;
  }
  return lookup.purpose != Purpose::returned && !lookup.open_keys().empty();
}

// Nothing has been written yet. So a key is there if a wanted row has it, or a present row that stays as it is.
void EnvironmentTarget::look_up(std::span<write::KeyLookup> lookups) {
  struct Question {
    write::KeyLookup& lookup;
    size_t table;
    std::vector<uint32> numbers;
  };
  std::vector<Question> questions;
  std::vector<Command> commands;
  for (write::KeyLookup& lookup : lookups) {
    const auto& [key, child, parent] = database_.references.all[lookup.reference];
    const bool in_child = lookup.purpose == Purpose::children;
    const write::KeyEnd& end = in_child ? child : parent;
    if (end.table != write::outside) {
      find_among_wanted(lookup, end);
    }
    if (!asks_environment(lookup)) {
      continue;
    }
    const Question& question = questions.emplace_back(Question{lookup, end.table, lookup.open_keys()});
    Names types;
    std::ranges::transform(lookup.columns, std::back_inserter(types), &Column::type_sql);
    const ForeignKey::End& relation = in_child ? key.child_table : key.parent_table;
    commands.push_back(select_by_keys(cat(relation.partitioned ? "" : "ONLY ", relation.label),
                                      in_child ? key.child_columns : key.parent_columns, types, lookup.keys,
                                      question.numbers, {}));
  }
  for (size_t i = 0; const source_pg::Result& answer : commands.empty() ? Results{} : database_.session.run(commands)) {
    const Question& question = questions.at(i++);
    for (int row = 0; row < PQntuples(answer.get()); ++row) {
      const rows::Place place =
          question.table == write::outside ? rows::Place{} : present_[question.table].place_of(answer, row);
      if (!place.exists() || !present_[question.table].has(place) || !will_change(question.table, place)) {
        question.lookup.found[question.numbers.at(key_position(answer, row))] = true;
      }
    }
  }
}

}  // namespace lu::target_remote
