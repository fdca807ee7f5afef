// What the local catalogs say about a table, as plain values.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace lu {

using Oid = unsigned int;
using Names = std::vector<std::string>;

struct Column {
  std::string name;
  int position = 0;  // in the table's tuple descriptor: attnum - 1
  Oid type = 0;
  std::int32_t typmod = -1;
  Oid base_type = 0;  // `type` with its domains taken off
  Oid collation = 0;
  bool generated = false;
};

struct TableDef {
  Oid oid = 0;
  std::string schema;
  std::string name;
  std::string label;  // schema-qualified and quoted where needed, for messages
  bool partitioned = false;
  bool inherited = false;       // has inheritance children, so a source's table is read with ONLY
  std::vector<Column> columns;  // without the dropped ones
  // The column lists of valid, whole-table unique indexes: the primary key, then those on NOT NULL columns, then
  // others.
  std::vector<Names> keys;
  bool has_primary_key = false;
  std::vector<Oid> leaves;  // where the rows are: the table itself, or its leaf partitions, in OID order

  [[nodiscard]] const Column* find(std::string_view column) const {
    const auto found = std::ranges::find(columns, column, &Column::name);
    return found == columns.end() ? nullptr : &*found;
  }
};

// A constraint as it was declared. Either end may be a partition; the copies made for partitions are not listed.
struct ForeignKey {
  std::string name;
  Oid child = 0;
  Oid parent = 0;
  Names child_columns;
  Names parent_columns;
  bool match_full = false;
  bool validated = true;
  bool enforced = true;
  bool clears_on_delete = false;  // ON DELETE SET NULL or SET DEFAULT
};

}  // namespace lu
