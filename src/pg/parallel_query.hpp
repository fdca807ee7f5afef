// SQL in this database that reads so much that the server's parallel workers are worth having.
#pragma once

#include "pg/spi.hpp"

namespace lu::pg {

// As query(). The workers have this session's settings, but not the values that PortableValues sets.
std::vector<Row> parallel_query(const std::string& sql, Snapshot snapshot);

}  // namespace lu::pg
