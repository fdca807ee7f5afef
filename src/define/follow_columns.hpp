// Keeps the provenance of rows without a key through an ALTER TABLE that adds, drops or retypes a column.
//
// Such a row is noted by its values, which the statement changes. So the rows are told apart beforehand by the columns
// that it leaves alone, and are noted again afterwards. Where a synced row and another differ only in the other
// columns, neither is noted, which keeps both.
#pragma once

#include "write/local_table.hpp"

namespace lu::define {

// The numbers of the places of the rows that a sync brought. It drops the notes whose rows have gone.
std::unordered_set<uint64> synced_places(const write::LocalTable& table, Snapshot snapshot);

// From the event triggers at the statement's start and at its end.
void prepare_column_changes(AlterTableStmt& statement);
void follow_column_changes();

}  // namespace lu::define
