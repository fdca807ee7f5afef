// What lu.match_by has recorded: the columns by which a referenced table's rows are found in an environment.
#pragma once

#include "pg/base.hpp"

namespace lu::catalog {

// By table, for those that have any. It gives the latest committed ones, with this transaction's own changes.
std::map<Oid, Names> read_matches(std::span<const Oid> tables);
// Without columns, the table's rows are found by their keys again. The caller has checked the user's rights.
void save_match(Oid table, const Names& columns);

void rename_in_matches(std::span<const Oid> tables, const std::string& old_name, const std::string& new_name);
// Forgets those that have lost their table or a column.
void follow_drops_in_matches(std::span<const Oid> altered);

}  // namespace lu::catalog
