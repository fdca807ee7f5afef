#pragma once

#include "define/source_checks.hpp"
#include "plan/links.hpp"

namespace lu::define {

// Column names are as the user typed them.
struct LinkRequest {
  Oid parent = 0;
  std::optional<Names> columns;
  std::optional<Names> parent_columns;
};

// The link from the population's target to a parent, completed from the foreign keys and checked.
plan::Link resolve_link(const Unit& unit, const Population& population, const LinkRequest& request,
                        LockedTables& tables);

}  // namespace lu::define
