// Local tables and their keys, from the system catalogs.
#pragma once

#include "pg/base.hpp"

#include "plan/definition.hpp"

namespace lu::catalog {

// They are locked with AccessShareLock, and so are their partitions.
std::vector<TableDef> read_tables(std::span<const Oid> tables);
inline TableDef read_table(Oid table) { return std::move(read_tables({&table, 1}).front()); }
Error no_such_table(Oid table);

// Every foreign key of the database, declared ones included, and the names and families of their tables and of
// `tables`. It takes no lock.
plan::Schema read_schema(std::span<const Oid> tables);
// The links that some declared keys stand for.
plan::DeclaredKeys declared_links(std::vector<plan::DeclaredKey> keys);

// The table's inheritance children, at any depth, that a population could fill.
std::vector<Oid> inheritance_children(Oid table);

// The tables that it inherits from, at any depth, the nearest first.
std::vector<Oid> ancestors_by_inheritance(Oid table);

// The stored generated columns that are computed from this one.
Names columns_computed_from(Oid table, const std::string& column);

// The topmost table that it is a partition of, or else itself.
Oid partition_root(Oid table);
// Whether the table itself is partitioned by the column, or by an expression over it.
bool is_partition_key(Oid table, const std::string& column);

bool is_array_column(Oid table, const std::string& column);  // false if there is none

std::string relation_name(Oid relation);  // empty if it does not exist
bool table_exists(Oid table);
bool table_exists(const std::string& schema, const std::string& name);
Oid table_owner(Oid table);  // zero if it does not exist

// Schema-qualified and quoted where needed, for messages.
std::string table_label(Oid table);

}  // namespace lu::catalog
