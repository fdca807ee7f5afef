// The stored definitions.
#pragma once

#include "pg/base.hpp"

namespace lu::catalog {

// The latest committed definition with this transaction's own edits, at any isolation level. An unknown name is an
// error.
Unit read_unit(std::string_view name);

// A column without a setting of its own has that of the nearest table that it inherits from.
std::vector<SkippedColumn> read_skipped_columns(std::span<const Oid> tables);

// The units that own rows of one of these tables, and whose owner may insert into it.
Names units_owning_rows_of(std::span<const Oid> tables);

// Every edit of a definition or a skipped column sends a relcache invalidation for this table.
Oid definitions_table();

// These refuse (42501) a current role that may not run, or may not change, the unit.
void check_may_run(const Unit& unit);
void check_may_change(const Unit& unit);

// Zero if the unit does not exist, or the current role may not run it.
Oid visible_instance_table(const std::string& unit);

}  // namespace lu::catalog
