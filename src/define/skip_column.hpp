// Columns that are never read from a source. Each call covers the table's inheritance children too.
#pragma once

#include "pg/base.hpp"

namespace lu::define {

void skip_column(Oid table, std::string_view column, const std::optional<std::string>& fill);
void unskip_column(Oid table, std::string_view column);

// Any role may repeat a skip or a mask that is in place, as a unit's exported script does. All else takes the owner.
bool is_own_table(Oid table);
// The table and its inheritance children, which the current role must own, locked against syncs and edits.
std::vector<TableDef> lock_family(Oid table);
// Locks the units that fill the table, and makes their instances due.
void revise_units(const TableDef& table, const std::string* newly_skipped);

}  // namespace lu::define
