// Decides what becomes of a referenced row that the environment has in another form, so that no entity points at the
// wrong row.
//
// One that a task put there is the same row, and is updated unless another role has reserved its entity. Any other may
// be something else that only has the same key, and rejects every entity that needs it. An equal row costs no query.
#include "target_remote/environment_target.hpp"

namespace lu::target_remote {
namespace {

// By position. The store's value of a skipped column is not the source's, so it says nothing about which row this is.
std::vector<bool> compared_positions(const Database& database, size_t table, bool with_skipped) {
  std::vector<bool> compared(database.tables[table].width);
  for (const Column& column : database.tables[table].columns) {
    compared[column.position] = !column.type_sql.empty() &&
                                (with_skipped || !transform::is_skipped(database.model.skipped_columns,
                                                                        database.model.tables[table].oid, column.name));
  }
  return compared;
}

bool has_any(const std::vector<bool>& compared, std::span<const int> positions) {
  return std::ranges::any_of(positions, [&](int position) { return compared[position]; });
}

std::string foreign_row_reason(const rows::StagedTable& staged, uint32 entry, bool is_copied) {
  return cat("it references row ", rows::describe_key(staged.key_columns(), staged.keys()[entry]), " of table ",
             staged.table().label, ", which differs in the environment, where ",
             is_copied ? "a copy of another row has that key" : "no task put it");
}

}  // namespace

// The staged rows that the entity's present rows reference, directly or through each other.
std::set<EnvironmentTarget::TableEntry> EnvironmentTarget::referenced_there(size_t entity) {
  std::set<TableEntry> found;
  std::vector<PresentRow> open = rows_[entity].present;
  rows::RowMemory memory;
  for (; !open.empty(); memory.next_row()) {
    const PresentRow row = open.back();
    open.pop_back();
    for (const size_t number : database_.references.leaving[row.table]) {
      const write::KeyEnd& parent = database_.references.all[number].parent;
      if (parent.table == write::outside) {
        continue;
      }
      rows::KeyReader reader(database_.references.all[number].child.columns, parent.columns);
      reader.for_each(present_[row.table].read(row.place), [&](rows::Key key) {
        const uint32 entry = entry_named(parent, key);
        if (entry != rows::absent && staged_[parent.table][entry].place.exists() &&
            found.emplace(parent.table, entry).second) {
          open.push_back({parent.table, staged_[parent.table][entry].place});
        }
      });
    }
  }
  return found;
}

// Those that it returns are marked to be replaced, as an owned row would be.
std::set<EnvironmentTarget::TableEntry> EnvironmentTarget::find_differing_rows() {
  std::vector<std::vector<bool>> is_only_referenced;
  for (const rows::StagedTable& staged : staged_) {
    is_only_referenced.emplace_back(staged.size());
  }
  for (const bool is_owned : {false, true}) {
    for (const Rows& rows : rows_) {
      for (const WantedRow& row : rows.wanted) {
        if (row.is_owned == is_owned) {
          is_only_referenced[row.table][row.entry] = !is_owned;
        }
      }
    }
  }
  std::set<TableEntry> differing;
  rows::RowMemory memory;
  for (size_t table = 0; table < staged_.size(); ++table) {
    const std::vector<bool> compared = compared_positions(database_, table, true);
    for (uint32 number = 0; number < staged_[table].size(); ++number) {
      rows::Entry& entry = staged_[table][number];
      if (is_only_referenced[table][number] && entry.place.exists() && !entry.locally_owned) {
        memory.next_row();
        entry.locally_owned = true;
        entry.locally_owned = has_any(compared, changed_positions(table, number));
        if (entry.locally_owned) {
          differing.emplace(table, number);
        }
      }
    }
  }
  return differing;
}

void EnvironmentTarget::settle_referenced_rows() {
  const std::set<TableEntry> differing = find_differing_rows();
  std::set<TableEntry> unrecorded = differing;
  std::vector<std::set<TableEntry>> adoptable(entities_.size());
  for (size_t entity = 0; entity < entities_.size(); ++entity) {
    if (entities_[entity].takes_over() && !rows_[entity].wanted.empty()) {
      adoptable[entity] = referenced_there(entity);
      unrecorded.insert(adoptable[entity].begin(), adoptable[entity].end());
    }
  }
  std::vector<RowName> names;
  std::ranges::transform(unrecorded, std::back_inserter(names),
                         [&](TableEntry row) { return name_of(row.first, row.second); });
  const DeliveredRows::Records records = destination_.delivered.find(names);
  std::set<TableEntry> copied;
  std::erase_if(unrecorded, [&](TableEntry row) {
    const auto record = records.find(name_of(row.first, row.second));
    if (record != records.end() && record->second.is_copied) {
      copied.insert(row);
      return false;
    }
    return record != records.end();
  });
  for (size_t entity = 0; !unrecorded.empty() && entity < entities_.size(); ++entity) {
    for (const WantedRow& row : rows_[entity].wanted) {
      const TableEntry own{row.table, row.entry};
      if (row.is_owned || !unrecorded.contains(own)) {
        continue;
      }
      if (adoptable[entity].contains(own) && !copied.contains(own) &&
          (entities_[entity].adopts || !differing.contains(own))) {
        taken_over_.insert(own);
      } else if (differing.contains(own) &&
                 has_any(compared_positions(database_, row.table, false), changed_positions(row.table, row.entry))) {
        reject(entity, foreign_row_reason(staged_[row.table], row.entry, copied.contains(own)) +
                           database_.match_advice(row.table));
      }
    }
  }
  for (const auto& [table, number] : rejections.empty() ? differing : std::set<TableEntry>{}) {
    const auto record = records.find(name_of(table, number));
    rows::Entry& entry = staged_[table][number];
    if ((record == records.end() ? !taken_over_.contains({table, number}) : record->second.is_reserved) ||
        (!model_.owning_links[table].empty() && reserved_rows().contains({table, entry.place.number()}))) {
      entry.locally_owned = false;
      entry.first_version = rows::absent;
    } else {
      unlocked_.push_back({table, entry.place});
    }
  }
}

// They were read without locks, since a role needs no UPDATE privilege on rows that it only references.
void EnvironmentTarget::lock_referenced_rows() {
  std::map<size_t, std::set<uint64>> numbers;  // of places, by table
  for (const PresentRow& row : unlocked_) {
    numbers[row.table].insert(row.place.number());
  }
  std::vector<Command> commands;
  for (const auto& [table, own] : numbers) {
    std::vector<rows::Place> places;
    std::ranges::transform(own, std::back_inserter(places), rows::Place::of);
    Command& command = commands.emplace_back();
    select_matching(command, database_.relation_sql(table), match_places(command, database_.tables[table], places));
    command.sql += " FOR UPDATE OF t";
  }
  const Results answers = commands.empty() ? Results{} : database_.session.run(commands);
  for (size_t i = 0; auto& [table, own] : numbers) {
    const source_pg::Result& answer = answers.at(i++);
    for (int row = 0; row < PQntuples(answer.get()); ++row) {
      own.erase(present_[table].place_of(answer, row).number());
    }
    if (!own.empty()) {
      throw Error(sqlstate::serialization_failure,
                  cat("a row of table ", database_.tables[table].label, " was changed there at the same time"))
          .with_retry(Retry::concurrent_change);
    }
  }
}

}  // namespace lu::target_remote
