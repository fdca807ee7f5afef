// The edits of units, populations, skipped columns and masks, as SQL functions and DDL ask for them.
#pragma once

#include "define/edit.hpp"
#include "transform/masks.hpp"

namespace lu::define {

// In define_unit.cpp.

struct Exclusions {
  std::vector<Oid> tables;
  Names patterns;
};

// Names are as the user typed them.
struct NewUnit {
  std::string name;
  Oid root = 0;
  std::string source;
  std::optional<std::string> id_column;
  std::optional<std::string> source_schema;
  std::optional<std::string> source_table;
  bool discover = true;
  Exclusions excluded;
};

// The settings that were given.
struct UnitChange {
  std::optional<std::string> source;
  std::optional<std::string> source_schema;
  std::optional<Exclusions> excluded;
  std::optional<std::string> search_path;
  std::optional<bool> fire_triggers;
  std::optional<bool> allow_row_security;
  FreshnessChange freshness;
  std::optional<std::int64_t> sync_timeout_us;
  std::optional<std::vector<Oid>> whole_tables;
};

// With `populate`, that makes all the populations.
Unit create_unit(const NewUnit& request, const Change& populate = nullptr);
Unit discover_unit(std::string_view name);
void alter_unit(std::string_view name, const UnitChange& change);
void drop_unit(std::string_view name);
void set_may_run(std::string_view name, Oid role, bool may_run);

// In define_population.cpp.

// The settings that were given, as the user typed them. An empty text clears its setting.
struct PopulationChange {
  std::optional<bool> owned;
  std::optional<std::string> source;
  std::optional<std::string> source_table;
  std::optional<std::string> filter;
  std::optional<std::string> source_filter;
  std::optional<std::string> query;
  std::optional<bool> local;
  std::optional<Mode> mode;
  FreshnessChange freshness;
};

struct NewPopulation {
  std::string name;
  Oid target = 0;
  LinkRequest link;  // without a parent for a root population
  PopulationChange settings;
  std::optional<std::int64_t> order;
};

// Checks all that needs neither a source nor the orders.
Population checked_population(const Unit& unit, const NewPopulation& request, LockedTables& tables);

void add_population(std::string_view unit_name, const NewPopulation& request);
void alter_population(std::string_view unit_name, std::string_view name, const PopulationChange& change);
void drop_population(std::string_view unit_name, std::string_view name);
void set_enabled(std::string_view unit_name, std::string_view name, bool enabled);
std::vector<plan::Move> link_population(std::string_view unit_name, std::string_view name, const LinkRequest& link);
std::vector<plan::Move> set_order(std::string_view unit_name, std::string_view name, std::int64_t order);

// In declare_unit.cpp.

struct DeclaredPopulation {
  NewPopulation request;  // without its source_table
  // Exactly as the source spells them.
  std::string source_schema;
  std::string source_table;
  bool enabled = true;
};

struct Declaration {
  NewUnit unit;
  std::string search_path;
  std::vector<Oid> runners;
  std::vector<DeclaredPopulation> populations;
  std::vector<plan::Link> dropped_links;  // which discovery must not make again
  std::map<Oid, TableRule> table_rules;
};

// The stored instances stay, and so do the settings that lu.alter_unit alone sets.
void declare_unit(const Declaration& declaration);

// In match_by.cpp.

// Without columns, it forgets them.
void match_by(Oid target, const Names& given);

// In skip_column.cpp.

void skip_column(Oid table, std::string_view column, const std::optional<std::string>& fill);
void unskip_column(Oid table, std::string_view column);

// Any role may repeat a skip or a mask that is in place, as a unit's exported script does. All else takes the owner.
bool is_own_table(Oid table);
void check_is_own_table(Oid table);
// The table, which the current role must own, and its inheritance children, locked against syncs and edits.
std::vector<TableDef> lock_family(Oid table);
// Locks a table and all below it in the same way. One that a running call or query of this session has open is refused.
void lock_against_writes(Oid table);
// Locks the units that fill the table, and makes their instances due.
void revise_units(const TableDef& table, const std::string* newly_skipped = nullptr);

// In mask_column.cpp.

// `method` is one of transform::method_names, or else the name of a function. A path is as the user typed it.
void mask_column(Oid table, std::string_view column, std::string_view method, const std::optional<std::string>& value,
                 const std::optional<std::string>& path);
// Without a path, it removes all of the column's masks.
void unmask_column(Oid table, std::string_view column, const std::optional<std::string>& typed_path);

// The `value` with which mask_column makes this mask, if its method takes one.
std::optional<std::string> value_argument(const transform::Mask& mask);

// In export_unit.cpp.

// A SQL script that makes the unit what it is here. It depends on the definition alone, not on how that came about.
std::string export_unit(std::string_view name);

// In follow_ddl.cpp.

void follow_drops();
void follow_column_rename(const std::string& old_name, const std::string& new_name);
// Makes the instances due that have rows in these tables, since none of them has the new values yet.
void follow_new_columns(const std::vector<Oid>& tables);
void follow_server_rename(const std::string& old_name, const std::string& new_name);

// In follow_inheritance.cpp.

// After ATTACH PARTITION or INHERIT, and after DETACH PARTITION or NO INHERIT.
void follow_new_parent(Oid child, Oid parent);
void follow_lost_parent(Oid child, Oid parent);

// The masks and skips of a table.
struct ColumnRules {
  std::vector<transform::Mask> masks;
  std::vector<SkippedColumn> skips;
};

// Gives them to the table and its inheritance children, wherever such a column would otherwise have none.
void hand_down(const ColumnRules& rules, Oid table);

}  // namespace lu::define
