// The order in which a load fills its tables.
#pragma once

#include "core/base.hpp"

namespace lu::plan {

// One table, or the tables of a cycle. It can start as soon as its own parents are done, whatever else their waves
// hold.
struct LoadGroup {
  std::vector<size_t> tables;
  std::vector<size_t> parents;  // earlier groups
  int wave = 1;                 // one more than the highest of its parents

  bool operator==(const LoadGroup&) const = default;
};

// `parents` lists, for each table, the tables that it references. Groups come by wave, then by their first table.
std::vector<LoadGroup> load_groups(const std::vector<std::vector<size_t>>& parents);

// Sorts the tables that must wait for their ancestors into turns, each into the first that follows all of those.
// `waits` is by table; the other tables are complete before the first turn.
std::vector<std::vector<size_t>> load_turns(const std::vector<LoadGroup>& groups, const std::vector<bool>& waits);

}  // namespace lu::plan
