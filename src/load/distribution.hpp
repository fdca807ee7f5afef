// Gives plan/distribution its facts: a user's choices, and the sizes and keys of the tables.
#pragma once

#include "pg/base.hpp"

#include "plan/distribution.hpp"

namespace lu::load {

struct DistributionRules {
  // `distribute` is a jsonb, and `replicate_below` a number of bytes or a text such as '4 GB'. Either may be NULL.
  DistributionRules(const pg::Value& distribute, const pg::Value& replicate_below);

  struct Entry {
    std::string table;  // as it was typed, like the columns
    plan::ChosenModel chosen;
  };

  std::vector<Entry> entries;
  int64 replicate_below = plan::default_replicate_below;
};

// A table under the name that the user knows it by, and as its source has described it for a load. They are one if
// there is no local table.
struct SourcedTable {
  const TableDef* table;
  const TableDef* from;
};

// Whether every row that is read from the table, and has values in this key of the source, has a parent.
bool proves_parents(const SourcedTable& child, const ForeignKey& key);

// One for each table, for plan::distribute(). The foreign keys of both sides and the declared keys count, unless they
// lead to none of these tables. Refuses an entry that names none of them, or none of its columns.
std::vector<plan::TableToPlace> tables_to_place(std::span<const SourcedTable> tables, const DistributionRules& rules);

}  // namespace lu::load
