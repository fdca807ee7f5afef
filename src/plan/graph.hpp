#pragma once

#include "core/base.hpp"

namespace lu::plan {

// For each table, those that it leads to.
using Edges = std::map<Oid, std::vector<Oid>>;

// `starts`, and every table that they lead to.
std::set<Oid> reachable(const Edges& edges, std::vector<Oid> starts);

}  // namespace lu::plan
