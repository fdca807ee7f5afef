// Questions to this database about a change that has not been made. None writes, and none keeps a lock.
#pragma once

#include "migrate/steps.hpp"

namespace lu::migrate {

// Also true if the caller cannot see them all.
bool has_rows(const Pair& pair);

// `columns`, with those that any of them is generated from.
std::set<std::string> with_inputs(const Table& table, std::set<std::string> columns);

// Whether any of them is masked or skipped, so that rows which come later may break what the stored ones meet.
bool is_any_replaced(const Pair& pair, const std::set<std::string>& columns);

// What to put after FROM for the stored rows, with these columns as the safe changes will leave them.
std::string future_rows(const Pair& pair, const std::set<std::string>& columns, bool with_children);

// Whether the query runs, and returns nothing. The functions that it calls may need `search_path`.
Proof finds_nothing(const std::string& query, const std::string& search_path = "");

// What the planner makes of expressions over the table's future columns, or nothing if they cannot be planned.
// A restore spells some expressions differently, and so does a change of type, but they plan alike.
std::optional<Names> meaning_of(const Pair& pair, const Names& expressions);

// Whether the local table has room for a partition with this bound.
Proof has_room_for(const Table& parent, const std::string& bound);

// Whether a column somewhere has the row type of the table or of a child. PostgreSQL then rewrites no row of it.
bool is_type_of_column(const Table& table);

}  // namespace lu::migrate
