#pragma once

#include "catalog/definitions.hpp"
#include "define/source_checks.hpp"

namespace lu::define {

// Adds the populations that the local foreign keys call for and the source can serve, and reports what is odd.
void discover_populations(catalog::Definition& definition, LockedTables& locked);

}  // namespace lu::define
