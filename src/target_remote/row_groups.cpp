#include "target_remote/row_groups.hpp"

namespace lu::target_remote {
namespace {

bool is_noted_as_referenced(const DeliveredRows::Records& records, RowName name) {
  const auto found = records.find(name);
  return found != records.end() && found->second.is_removable;
}

}  // namespace

// A table that a secondary link leads to has names by links of its own.
RowGroups::RowGroups(const Database& database) : database_(database), links_(database.tables.size()) {
  for (const unit::Link& link : database.model.links) {
    const TableDef& there = database.tables[link.table];
    const Columns key = there.first_key();
    if (link.owns() || !link.population->adds_rows() || database.secondary_tables.contains(link.table) ||
        (!key.empty() && std::ranges::all_of(key, &Column::not_null))) {
      continue;
    }
    Columns& columns = links_[link.table];
    std::ranges::copy(there.find_all(names_of(link.columns)), std::back_inserter(columns));
    std::ranges::sort(columns, {}, &Column::position);
    columns.erase(std::unique(columns.begin(), columns.end()), columns.end());
  }
}

void RowGroups::add(size_t table, rows::Row row) {
  const TableDef& there = database_.tables[table];
  if (concerns(table) && !has_naming_key(there, row)) {
    const pg::ScratchMemory memory;
    Links links = name_by_links(database_.model.tables[table].oid, there, links_[table], row);
    links.back().hash ^= there.width;  // which also counts a column that has come and gone
    rows_[links].push_back(database_.name_of(table, row));
  }
}

std::array<RowName, 2> RowGroups::names_of_group(const Links& links) const {
  const size_t count = rows_.at(links).size();
  return {name_group(links.front(), count), name_group(links.back(), count)};
}

std::vector<RowName> RowGroups::names() const {
  std::vector<RowName> names;
  for (const auto& [links, rows] : rows_) {
    std::ranges::copy(names_of_group(links), std::back_inserter(names));
    names.insert(names.end(), rows.begin(), rows.end());
  }
  return names;
}

void RowGroups::recognize(DeliveredRows& delivered) const {
  const DeliveredRows::Records records = delivered.find(names());
  std::vector<DeliveredRows::Note> notes;
  for (const auto& [links, rows] : rows_) {
    const auto [group, with_columns] = names_of_group(links);
    if (!records.contains(group) || records.contains(with_columns)) {
      continue;
    }
    notes.push_back({with_columns, DeliveredRows::Role::referenced, {}});
    for (const RowName& row : rows) {
      if (!records.contains(row)) {
        notes.push_back({row, DeliveredRows::Role::referenced, {}});
      }
    }
  }
  delivered.note(notes);
}

void RowGroups::record(DeliveredRows& delivered, const RowGroups& before) const {
  const DeliveredRows::Records records = delivered.find(names());
  std::set<RowName> whole;
  for (const auto& [links, rows] : rows_) {
    if (std::ranges::all_of(rows, std::bind_front(is_noted_as_referenced, std::cref(records)))) {
      std::ranges::copy(names_of_group(links), std::inserter(whole, whole.end()));
    }
  }
  std::vector<RowName> gone;
  for (const auto& [links, rows] : before.rows_) {
    std::ranges::copy_if(before.names_of_group(links), std::back_inserter(gone),
                         [&](RowName name) { return !whole.contains(name); });
  }
  std::vector<DeliveredRows::Note> notes;
  for (const RowName& name : whole) {
    if (!records.contains(name)) {
      notes.push_back({name, DeliveredRows::Role::referenced, {}});
    }
  }
  delivered.forget(gone);
  delivered.note(notes);
}

}  // namespace lu::target_remote
