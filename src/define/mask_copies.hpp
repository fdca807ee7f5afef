// The copies that this database keeps of a column that has just been masked.
#pragma once

#include "transform/masker.hpp"
#include "write/local_table.hpp"

namespace lu::define {

// The column, and the stored generated columns that change with it.
Names with_computed_columns(Oid table, const std::string& column);

void mask_versions(const write::LocalTable& table, const std::string& column, transform::Masker& masker);

// ANALYZE keeps the old statistics of a table that is empty by now.
void forget_statistics(const TableDef& table, const std::string& column);
// A parent's statistics sample its children, so call this once all are masked. It covers their other parents too.
void analyze_family(const std::vector<TableDef>& family);

}  // namespace lu::define
