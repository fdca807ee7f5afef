// Asks a PostgreSQL server what its tables and queries look like, and remembers the answers.
//
// A remembered answer may be out of date. Reads notice that by their result types and by the checks of Access, and fail
// with Retry::stale_source, after which the answers are forgotten.
#pragma once

#include "source_pg/connection.hpp"

namespace lu::source_pg {

// For a connection with an open transaction. The first queues the query of catalog/table_query, and the second takes
// its answer, for a caller that has other commands in the same round trip.
void queue_table_query(Connection& connection, const Names& schemas, const Names& tables, bool with_sizes);
std::vector<TableDef> parse_table_answer(const Result& answer, size_t count);

void forget_descriptions();

}  // namespace lu::source_pg
