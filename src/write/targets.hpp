// The tables that one attempt reads and writes, with the rows staged for them.
#pragma once

#include "rows/staged_table.hpp"
#include "write/references.hpp"
#include "write/row_expression.hpp"
#include "write/row_reader.hpp"

namespace lu::write {

struct Target {
  Target(const TableDef& table, const Columns& key, std::span<const rows::Supplier> suppliers, rows::RowStore& store)
      : local(table), staged(table, local.layout(), key, suppliers, store) {}

  [[nodiscard]] const TableDef& table() const { return local.table(); }

  LocalTable local;
  rows::StagedTable staged;
  DrawnValues drawn;
  uint32 matched = 0;               // the entries before this one have been looked for by key
  bool rows_may_be_shared = false;  // between instances, so concurrent calls must insert them in one order
};

struct Targets {
  // Runs `use` on the table that one end of a foreign key is declared on, with the key's columns in it.
  void with_table(const KeyEnd& end, Oid declared_on, const Names& columns,
                  const std::function<void(const LocalTable&, const Columns&)>& use) const;

  Target& operator[](size_t target) { return tables[target]; }
  [[nodiscard]] size_t size() const { return tables.size(); }

  std::deque<Target> tables;
  const References& references;
  std::span<const SkippedColumn> skipped_columns;
  TableDef (*read_table)(Oid);
  // Taken before any source snapshot. So what it sees was written from a source state no newer than ours.
  Snapshot snapshot;
};

// Copies keys into a set for other columns, leaving out those that have no equal there.
rows::KeySet convert_keys(const rows::KeySet& keys, const Columns& from, const Columns& to,
                          std::vector<uint32>& original_numbers);

}  // namespace lu::write
