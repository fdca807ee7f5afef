// Which tables lead to which. The edges may have cycles.
#pragma once

#include "core/base.hpp"

namespace lu::plan {

// For each table, those that it leads to.
using Edges = std::map<Oid, std::vector<Oid>>;

// The `waiting` tables, and every table that they lead to.
inline std::set<Oid> reachable(const Edges& edges, std::vector<Oid> waiting) {
  std::set<Oid> found;
  while (!waiting.empty()) {
    const Oid table = waiting.back();
    waiting.pop_back();
    if (const auto next = edges.find(table); found.insert(table).second && next != edges.end()) {
      waiting.insert(waiting.end(), next->second.begin(), next->second.end());
    }
  }
  return found;
}

}  // namespace lu::plan
