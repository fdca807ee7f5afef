// The stored rules by which a unit chooses rows: those for single tables, and the patterns that it excludes.
#pragma once

#include "pg/base.hpp"
#include "plan/definition.hpp"

namespace lu::catalog {

// These three are parts of reading and saving a definition, and run as the extension's owner.
void read_table_rules(Unit& unit, Snapshot snapshot);
void save_table_rules(const Unit& stored, const Unit& edited);
// False until the extension has been updated.
bool has_table_rules();

// The table and its inheritance children, which a rule covers too.
std::vector<Oid> with_heirs(Oid table);

// The tables that any unit keeps whole.
std::set<Oid> all_whole_tables();

// Whether the table, or one that it inherits from, has a name that one of the patterns matches.
bool is_matched(const Names& patterns, Oid table);

// The local keys, with every table that the unit fills or excludes by name.
plan::Schema read_schema_of(const Unit& unit);

// The unit as discovery sees it: the schema's tables that its patterns match now are among the excluded ones.
Unit with_patterns_resolved(Unit unit, const plan::Schema& schema);

}  // namespace lu::catalog
