#include "plan/graph.hpp"

namespace lu::plan {

std::set<Oid> reachable(const Edges& edges, std::vector<Oid> starts) {
  std::set<Oid> found;
  for (std::vector<Oid> waiting = std::move(starts); !waiting.empty();) {
    const Oid table = waiting.back();
    waiting.pop_back();
    if (const auto next = edges.find(table); found.insert(table).second && next != edges.end()) {
      waiting.insert(waiting.end(), next->second.begin(), next->second.end());
    }
  }
  return found;
}

}  // namespace lu::plan
