// Decides what becomes of a row that a task put into an environment, that no entity of this write wants, and that is in
// the way: it holds a unique value that a wanted row needs, or is the earlier form of a referenced row without a key.
//
// If the store has given it other unique values, it gets those. Otherwise it goes, and the key checks then find out
// whether anything still needs it. No row that the unit's entities may own is looked for by its
// unique values.
#include "target_remote/environment_target.hpp"
#include "write/rights.hpp"
#include "write/row_reader.hpp"

namespace lu::target_remote {
namespace {

// The rows of a table that no entity owns or wants, by their values in some columns.
struct UnwantedRows {
  UnwantedRows(rows::StagedTable& staged, write::PresentRows& present, const Columns& columns) : values(columns) {
    rows::KeyReader reader(columns);
    for (uint32 entry = 0; entry < staged.size(); ++entry) {
      pg::check_for_interrupts();
      if (staged[entry].place.exists() && !staged[entry].locally_owned && !staged.judge(entry).supplied) {
        if (const rows::Key key = reader.read(present.read(staged[entry].place)); key != nullptr) {
          const uint32 value = values.insert(key).first;
          entries.resize(values.size());
          entries[value].push_back(entry);
        }
      }
    }
  }

  rows::KeySet values;
  std::vector<std::vector<uint32>> entries;  // by value
};

// Makes the entries want the store's values of their unique columns, if the store has their rows.
void want_stored_keys(const Database& database, size_t table, rows::StagedTable& staged,
                      std::span<const uint32> entries) {
  const TableDef& here = database.model.tables[table];
  Columns unique = staged.key_columns();
  for (const Names& key : database.described[table].keys) {
    if (database.has_columns(table, key)) {
      std::ranges::copy(database.tables[table].find_all(key), std::back_inserter(unique));
    }
  }
  write::Rights(here).require_read();
  const pg::HeldSnapshot snapshot = pg::HeldSnapshot::of_statement();
  const write::LocalTable local(here);
  const transform::ColumnMap map(transform::Input::stored, here, database.tables[table], {.only = unique});
  transform::RowMapper mapper(map);
  write::RowReader(local, snapshot.get())
      .scan_some(here.find_all(names_of(staged.key_columns())), staged.keys(), entries,
                 [&](rows::Place, rows::Row row, uint32) { staged.add_wanted(mapper.map(row), 0, false); });
}

// `written` has wanted entries, each with its entity. Returns the unwanted entries that have the same values in the
// columns, each with the entities in whose way it is.
std::map<uint32, std::set<size_t>> find_stale_rows(rows::StagedTable& staged, write::PresentRows& present,
                                                   const Columns& columns,
                                                   std::span<const std::pair<uint32, size_t>> written) {
  const UnwantedRows unwanted(staged, present, columns);
  rows::KeyReader reader(columns);
  rows::MergedRow merged(staged.width());
  std::vector<std::set<size_t>> entities(unwanted.entries.size());  // by value
  for (const auto& [entry, entity] : written) {
    staged.merge(entry, merged);
    if (const uint32 value = unwanted.values.find(reader.read(merged.row())); value != rows::absent) {
      entities[value].insert(entity);
    }
  }
  std::map<uint32, std::set<size_t>> stale;
  for (size_t value = 0; value < entities.size(); ++value) {
    for (size_t i = 0; !entities[value].empty() && i < unwanted.entries[value].size(); ++i) {
      stale[unwanted.entries[value][i]] = entities[value];
    }
  }
  return stale;
}

// Marks the row to be replaced by the store's values, if it then gives up those that it has in the columns.
bool renew(rows::StagedTable& staged, write::PresentRows& present, uint32 entry, const Columns& columns) {
  rows::MergedRow merged(staged.width());
  std::vector<int> changed;
  staged[entry].locally_owned = true;
  staged.merge(entry, merged);
  write::merge_with_present(staged.layout(), present.read(staged[entry].place), merged, changed);
  staged[entry].locally_owned = std::ranges::find_first_of(columns, changed, {}, &Column::position) != columns.end();
  return staged[entry].locally_owned;
}

// Adds the store's values for the stale rows that have a key, and returns the names of all.
std::vector<RowName> consult_store(const Database& database, size_t table, rows::StagedTable& staged,
                                   write::PresentRows& present, const std::map<uint32, std::set<size_t>>& stale) {
  std::vector<RowName> names;
  std::vector<uint32> with_keys;
  for (const auto& [entry, entities] : stale) {
    names.push_back(database.name_of(table, present.read(staged[entry].place)));
    if (staged[entry].has_key) {
      with_keys.push_back(entry);
    }
  }
  if (!with_keys.empty()) {
    want_stored_keys(database, table, staged, with_keys);
  }
  return names;
}

}  // namespace

void EnvironmentTarget::displace_stale_rows(size_t table, const Columns& columns, bool is_unique) {
  rows::StagedTable& staged = staged_[table];
  std::vector<std::pair<uint32, size_t>> written;
  for (size_t entity = 0; entity < entities_.size(); ++entity) {
    for (const WantedRow& row : rows_[entity].wanted) {
      if (row.table == table && (is_unique || (!row.is_owned && !staged[row.entry].place.exists()))) {
        written.emplace_back(row.entry, entity);
      }
    }
  }
  const std::map<uint32, std::set<size_t>> stale = find_stale_rows(staged, present_[table], columns, written);
  const std::vector<RowName> names = consult_store(database_, table, staged, present_[table], stale);
  const DeliveredRows::Records records = destination_.delivered.find(names);
  for (size_t i = 0; const auto& [entry, entities] : stale) {
    const auto record = records.find(names[i++]);
    const bool is_tasks = record != records.end() && !record->second.is_reserved;
    const bool is_renewed = is_tasks && is_unique && renew(staged, present_[table], entry, columns);
    if (!is_renewed) {
      staged[entry].first_version = rows::absent;
      staged[entry].evicted = is_tasks && record->second.is_removable;
    }
    if (is_renewed || staged[entry].evicted) {
      unlocked_.push_back({table, staged[entry].place});
    }
    for (const size_t entity : entities) {
      if (is_renewed) {
        rows_[entity].wanted.push_back({table, entry, false});
      } else if (staged[entry].evicted) {
        rows_[entity].displaced.push_back({table, staged[entry].place});
      } else if (!is_unique) {
        reject(entity, cat("the rows of table ", staged.table().label,
                           " that it references differ in the environment, where no task put them as such"));
      }
    }
  }
}

}  // namespace lu::target_remote
