// Local objects, by their names as people type them.
#pragma once

#include "pg/base.hpp"

namespace lu::catalog {

inline constexpr const char* missing_tables_hint =
    "The tables must exist in this database. Check the name, or copy the source's definitions with "
    "lu.clone(source, rows => false), or the missing ones with lu.migrate(source).";

struct QualifiedName {
  std::string schema;  // empty when not given
  std::string name;

  bool operator==(const QualifiedName&) const = default;
};

// What `name` or `schema.name` may mean: first as SQL would read it, then with its letter case kept.
std::vector<QualifiedName> table_spellings(std::string_view given);

// Looks in the current search_path. Zero when there is none.
Oid find_table(const QualifiedName& name);
Oid find_table(std::string_view given);

// Refuses what no population can fill: anything but a plain or partitioned table that is not temporary or a partition.
void check_is_target(Oid table);

// Refuses a table whose rows Citus keeps in shards. We would write the empty table that stands for them.
void check_is_not_distributed(Oid table);

// Reads tables for an edit. Until the transaction ends, nobody can alter them or skip one of their columns.
std::vector<TableDef> lock_targets(std::span<const Oid> tables);

// `user` says in the error what needs the column.
const Column& find_column(const TableDef& table, std::string_view given, std::string_view user);

// The server's real name, or `given` if there is none.
std::string server_name(std::string_view given);

Oid find_role(std::string_view given);

// The qualified, quoted name of a function that can decide whether a population is due.
std::string find_decision_function(std::string_view given);

// Fills in what follows from the column's base type, as this database has it. False if it has no such type.
bool name_type(Column& column);
// As Column::equals_sql.
std::string operator_sql(std::string_view schema, std::string_view name);

// These give a search_path of real schema names, with pg_temp last.
std::string current_search_path();
std::string resolved_search_path(std::string_view given, Oid role);

}  // namespace lu::catalog
