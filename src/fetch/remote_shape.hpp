// Asks a PostgreSQL source what its tables and queries look like.
#pragma once

#include "fetch/shape.hpp"

namespace lu::fetch {

// In one round trip, or two if a column's type is not built in.
std::vector<Shape> describe_remotely(const Source& source, std::span<const Origin* const> origins,
                                     const std::string& search_path, bool lifts_timeouts);

}  // namespace lu::fetch
