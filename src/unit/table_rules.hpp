// Turns a unit's rules for single tables into populations, so that the engine needs to know little else about them.
//
// This is done to a model's copy of the unit and never stored. So a rule covers the links and keys that come later,
// and leaves nothing behind when it is removed.
#pragma once

#include "pg/base.hpp"

namespace lu::unit {

// Adds each table's filter to the source_filter of the populations that own rows of it.
void apply_table_filters(Unit& unit);

// The table's own filter and those of the tables that it inherits from, as one expression. Empty if there is none.
std::string table_filter(const Unit& unit, Oid table);

bool has_whole_tables(const Unit& unit);

// Appends a population for each whole table, and the referenced ones that its keys call for and the unit lacks.
void add_whole_tables(Unit& unit);

}  // namespace lu::unit
