#pragma once

#include <map>
#include <set>
#include <vector>

#include "core/table.hpp"

namespace lu::plan {

// For each table, those that it leads to.
using Edges = std::map<core::Oid, std::vector<core::Oid>>;

// `starts`, and every table that they lead to.
std::set<core::Oid> reachable(const Edges& edges, std::vector<core::Oid> starts);

}  // namespace lu::plan
