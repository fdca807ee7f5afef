// What becomes of the rows of one statement. It travels as the statement's one parameter, so any process can run that.
//
// A user's filters and the statements of source/texts are PostgreSQL's SQL, so they run here, on the rows that arrive.
#pragma once

#include "source_mysql/local_rows.hpp"
#include "source_mysql/values.hpp"

namespace lu::source_mysql {

struct Result {
  std::string name;  // of the local column
  Decoding how;
  bool is_masked = false;
};

struct Reading {
  std::vector<Result> results{};
  size_t wanted = 0;          // so many of them are the statement's, and the filter reads the others
  std::vector<size_t> key{};  // those that name a row in an error
  std::string schema{};       // of the local table
  std::string table{};
  std::string label{};
  std::string without_snapshots{};  // the source's table, if it has none
  bool has_user_query = false;
  std::string filter{};      // a condition
  bool is_declared = false;  // by a foreign table: the filter may read other tables, and sees these values
  Names declared_values{};
  std::string local_sql{};  // unless it is empty, the statement's rows are what this makes of the wanted results
};

void attach(source::Statement& statement, const Reading& reading);
// A statement without one runs as it is, and its results are text or bytea.
Reading reading_of(const source::Statement& statement);

// Throws unless the filter can run.
void check_filter(const Reading& reading);

// Takes the rows of the connection's current result.
void read_result(Connection& connection, const Reading& reading, const ReaderScope& scope, const RowReceiver& receive);

}  // namespace lu::source_mysql
