// Which local table gets the rows of a source's partition or inheritance child.
#include "plan/load_plan.hpp"

namespace lu::plan {

std::optional<Oid> Lineage::read_through(Oid table) const {
  if (counterparts.contains(table)) {
    return table;
  }
  std::vector<Oid> candidates;
  std::vector<Oid> their_parents;
  for (const Oid ancestor : reachable(parents, {table})) {
    if (!counterparts.contains(ancestor)) {
      continue;
    }
    candidates.push_back(ancestor);
    if (const auto above = parents.find(ancestor); above != parents.end()) {
      their_parents.insert(their_parents.end(), above->second.begin(), above->second.end());
    }
  }
  const std::set<Oid> farther = reachable(parents, std::move(their_parents));
  std::erase_if(candidates, [&](Oid one) { return farther.contains(one) || !counterparts.at(one).takes_children; });
  const auto first = std::ranges::min_element(candidates, {}, [&](Oid one) { return counterparts.at(one).name; });
  return first == candidates.end() ? std::nullopt : std::optional(*first);
}

}  // namespace lu::plan
