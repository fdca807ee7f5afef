// The edits of a unit's rules for single tables.
#pragma once

#include "define/edit.hpp"

namespace lu::define {

// An empty filter removes the table's.
void filter_table(std::string_view unit_name, Oid table, const std::string& source_filter);

// The columns are as the user typed them. Without any, all of the table's keys own it again.
Unit choose_owner(std::string_view unit_name, Oid table, const Names& columns);

// These replace all whole tables, or all rules. The caller then checks them on the sources.
void set_whole_tables(Unit& unit, const std::vector<Oid>& whole, LockedTables& tables);
void set_table_rules(Unit& unit, const std::map<Oid, TableRule>& rules, LockedTables& tables);

// Refuses a filter or a whole table that the sources cannot serve.
void check_rules_on_sources(const Unit& unit, LockedTables& tables);

}  // namespace lu::define
