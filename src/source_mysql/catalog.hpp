// What a MySQL or MariaDB server's information_schema says of its tables, and the names that they have here.
#pragma once

#include "source_mysql/connection.hpp"

namespace lu::source_mysql {

struct ColumnInfo {
  std::string name;
  std::string local_name;
  std::string data_type;  // as "int". MariaDB's JSON is "longtext".
  bool is_unsigned = false;
  int64 length = 0;             // in characters
  int precision = 0;            // digits of a number, or bits
  int scale = 0;                // digits after the point, also of seconds
  std::string character_set{};  // empty unless it holds text
  std::string collation{};
  bool leads_index = false;
  bool leads_primary_key = false;
};

struct TableInfo {
  [[nodiscard]] bool is_view() const { return type == "VIEW"; }
  // What to put after FROM.
  [[nodiscard]] std::string sql() const;

  std::string database{};
  std::string name{};
  std::string local_name{};
  std::string type{};          // TABLE_TYPE
  std::string query{};         // in place of all the above
  std::string plain_engine{};  // its storage engine, if that has no snapshots
  int64 estimated_rows = 0;
  int64 bytes = 0;
  std::vector<ColumnInfo> columns{};
};

// The tables and views of each database, in one round trip, without what follows `type`. A database that is not there
// has none. It may be given by its local name.
std::map<std::string, std::vector<TableInfo>> list_tables(Connection& connection,
                                                          const std::set<std::string>& databases);
// The one with this local name, or else this name, or else the only one that differs in letter case. Null if none.
const TableInfo* find_table(std::span<const TableInfo> tables, const std::string& name);
// Adds the rest, in one round trip.
void read_details(Connection& connection, std::span<TableInfo* const> tables);
// The columns that a query returns, as those of a table without a name.
TableInfo read_query(Connection& connection, const std::string& query);
// Runs a statement that holds a user's query, as one statement and with PostgreSQL's quoting.
std::string as_user_statement(const std::string& statement);

}  // namespace lu::source_mysql
