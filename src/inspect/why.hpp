#pragma once

#include "pg/base.hpp"

namespace lu::inspect {

struct Reason {
  Oid table = 0;
  std::string population;  // empty for a table that is left out
  std::string link;
  std::string text;
};

// The chain from the root to the table, or else what keeps it out. It may read the source's catalogs, but no row.
std::vector<Reason> why(std::string_view unit, Oid table);

}  // namespace lu::inspect
