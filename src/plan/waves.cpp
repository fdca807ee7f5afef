// The order in which a load fills its tables.
#include "plan/load_plan.hpp"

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

}  // namespace lu::plan
