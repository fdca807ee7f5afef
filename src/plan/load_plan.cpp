#include "plan/load_plan.hpp"

#include <cmath>

namespace lu::plan {
namespace {

using Graph = std::vector<std::vector<size_t>>;

constexpr size_t unseen = SIZE_MAX;

// Appends the unseen tables that `start` leads to, each after those that it leads to. It keeps its own stack, since a
// chain may be of any length.
void walk(const Graph& edges, size_t start, std::vector<bool>& seen, std::vector<size_t>& finished) {
  if (seen[start]) {
    return;
  }
  seen[start] = true;
  for (std::vector<std::pair<size_t, size_t>> path{{start, 0}}; !path.empty();) {
    auto& [table, edge] = path.back();
    if (edge == edges[table].size()) {
      finished.push_back(table);
      path.pop_back();
    } else if (const size_t next = edges[table][edge++]; !seen[next]) {
      seen[next] = true;
      path.emplace_back(next, 0);
    }
  }
}

// Kosaraju's strongly connected components, parents first.
Graph components(const Graph& parents) {
  Graph children(parents.size());
  for (size_t table = 0; table < parents.size(); ++table) {
    for (const size_t parent : parents[table]) {
      children[parent].push_back(table);
    }
  }
  std::vector<bool> seen(parents.size());
  std::vector<size_t> order;
  for (size_t table = 0; table < parents.size(); ++table) {
    walk(children, table, seen, order);
  }
  seen.assign(parents.size(), false);
  Graph found;
  for (; !order.empty(); order.pop_back()) {
    if (!seen[order.back()]) {
      walk(parents, order.back(), seen, found.emplace_back());
      std::ranges::sort(found.back());
    }
  }
  return found;
}

}  // namespace

std::int64_t estimate_rows(const TableStatistics& table, double guessed_rows_per_block) {
  const bool is_counted = table.counted_rows > 0 && table.counted_blocks > 0;
  const double density =
      is_counted ? table.counted_rows / static_cast<double>(table.counted_blocks) : guessed_rows_per_block;
  return std::llround(density * static_cast<double>(table.blocks));
}

int slice_count(std::int64_t rows, int max_slices, std::int64_t min_rows) {
  return static_cast<int>(std::clamp<std::int64_t>(rows / min_rows, 1, max_slices));
}

std::vector<std::int64_t> slice_bounds(std::int64_t lowest, std::int64_t highest, int count) {
  __extension__ using Wide = __int128;
  const Wide values = Wide{highest} - lowest + 1;
  const Wide slices = std::min<Wide>(count, values);
  std::vector<std::int64_t> bounds;
  for (Wide slice = 1; slice < slices; ++slice) {
    bounds.push_back(static_cast<std::int64_t>(lowest + values * slice / slices));
  }
  return bounds;
}

std::vector<LoadGroup> load_groups(const std::vector<std::vector<size_t>>& parents) {
  std::vector<LoadGroup> groups;
  std::vector<int> wave_of(parents.size());  // zero until the table's group is done
  for (std::vector<size_t>& tables : components(parents)) {
    LoadGroup& group = groups.emplace_back(LoadGroup{std::move(tables), {}, 1});
    for (const size_t table : group.tables) {
      for (const size_t parent : parents[table]) {
        group.wave = std::max(group.wave, wave_of[parent] + 1);
      }
    }
    for (const size_t table : group.tables) {
      wave_of[table] = group.wave;
    }
  }
  std::ranges::sort(groups, {}, [](const LoadGroup& group) { return std::pair(group.wave, group.tables.front()); });

  std::vector<size_t> group_of(parents.size(), unseen);
  for (size_t number = 0; number < groups.size(); ++number) {
    std::set<size_t> earlier;
    for (const size_t table : groups[number].tables) {
      group_of[table] = number;
      for (const size_t parent : parents[table]) {
        earlier.insert(group_of[parent]);
      }
    }
    groups[number].parents.assign(earlier.begin(), earlier.lower_bound(number));
  }
  return groups;
}

std::vector<std::vector<size_t>> load_turns(const std::vector<LoadGroup>& groups, const std::vector<bool>& waits) {
  std::vector<std::vector<size_t>> turns;
  std::vector<size_t> turn_of_children;  // by group
  for (const LoadGroup& group : groups) {
    size_t turn = 0;
    for (const size_t parent : group.parents) {
      turn = std::max(turn, turn_of_children[parent]);
    }
    turn_of_children.push_back(turn);
    for (const size_t table : group.tables) {
      if (waits[table]) {
        turns.resize(std::max(turns.size(), turn + 1));
        turns[turn].push_back(table);
        turn_of_children.back() = turn + 1;
      }
    }
  }
  return turns;
}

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
