// What the objects of mysql_fdw in this database say: where the source is, and what its tables and columns are called.
#pragma once

#include "source_mysql/catalog.hpp"

namespace lu::source_mysql {

// Adds those of the server and of its role's user mapping, under the names that a Connection takes.
void add_fdw_options(Server& server);

// A foreign table's names and column types.
TableDef declared_table(Oid relation);
// The source's table that it stands for.
source::Origin origin_behind(const TableDef& declared);
// Leaves that table the declared columns which it has, under their declared names.
void apply_declaration(const TableDef& declared, TableInfo& table);
// A value of the column's name, as one of its type.
std::string cast_as_declared(const Column& column);
// Without a column, for the whole table.
Error missing_behind(const TableDef& declared, const std::string& column);

// The database that the server's foreign tables lead to, in one local schema or else in all. Nothing unless it is one.
std::optional<std::string> only_database(const Server& server, const std::optional<std::string>& schema);

// Fails unless the role may read some of the foreign table, and returns the columns that it may not.
Names unreadable_columns(const TableDef& declared, Oid role);
Error may_not_read(const TableDef& declared);

}  // namespace lu::source_mysql
