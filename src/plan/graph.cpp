#include "plan/graph.hpp"

#include <utility>

namespace lu::plan {

std::set<core::Oid> reachable(const Edges& edges, std::vector<core::Oid> starts) {
  std::set<core::Oid> found;
  for (std::vector<core::Oid> waiting = std::move(starts); !waiting.empty();) {
    const core::Oid table = waiting.back();
    waiting.pop_back();
    if (const auto next = edges.find(table); found.insert(table).second && next != edges.end()) {
      waiting.insert(waiting.end(), next->second.begin(), next->second.end());
    }
  }
  return found;
}

}  // namespace lu::plan
