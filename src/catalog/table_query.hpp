// The one reader of table definitions: a query on the system catalogs, and the parser of its answer.
//
// The same text runs here, on a source and on an environment, so they cannot come to describe a table differently. It
// works from PostgreSQL 12 on, expects pg_catalog as the search path, and locks a table only to read its size or a
// check that is NOT VALID.
#pragma once

#include "pg/base.hpp"

namespace lu::catalog {

// For another server. $1 and $2 are arrays of the tables' schemas and names.
std::string table_query_by_name(int server_version, bool with_sizes);
// For this one. $1 is an array of the tables' OIDs.
std::string table_query_by_oid();
// Gives only foreign keys: all of the database's, as those of one table.
std::string foreign_key_query();

// `answer` has the one column, an array of text, of each row that the query returned.
std::vector<TableDef> parse_tables(size_t count, const std::vector<Names>& answer, bool is_local = false);

}  // namespace lu::catalog
