// Starts and edits the guards of tables with masks, and keeps them in step with DDL.
//
// A column comes to pass only by being there at the table's first mask, or by a call of the table's owner.
#pragma once

#include "define/define.hpp"

namespace lu::define {

// These cover the table's inheritance children.
void allow_column(Oid table, std::string_view column);
void disallow_column(Oid table, std::string_view column);
// Lets these columns pass and no others, or else all that the table has now. Names that it lacks are ignored.
void guard_table(Oid table, const std::optional<Names>& columns);

// Before a mask is added to a locked family: those that have none yet will know the columns that they have now.
void start_guards(const std::vector<TableDef>& family);

// For the DDL follower.

// Before the statement runs. A dump of version 0.1.0 has masks but no guards, which must not take a new column as
// known.
void start_missing_guards(const AlterTableStmt& statement);
// `columns` are those that were dropped from tables which still exist.
void drop_from_guards(const std::vector<Oid>& altered, const std::set<std::pair<Oid, std::string>>& columns);
void rename_in_guards(const std::vector<Oid>& tables, const std::string& old_name, const std::string& new_name);
// For a table that comes under its parent's masks, or keeps them as it leaves. What the parent lacks is a new column.
void take_over_guard(Oid table, Oid parent);

}  // namespace lu::define
