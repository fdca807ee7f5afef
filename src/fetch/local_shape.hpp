// What foreign tables, and queries in this database, look like.
#pragma once

#include "fetch/shape.hpp"

namespace lu::fetch {

Shape describe_locally(const Source& source, const Origin& origin, const std::string& search_path);

// Fills in what follows from the column's type, as this database has it. False if it has no such type.
bool name_local_type(SourceColumn& column);

// As SourceColumn::equals_sql.
std::string operator_sql(std::string_view schema, std::string_view name);

}  // namespace lu::fetch
