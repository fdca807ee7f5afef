// What follows from the execution orders of a unit's populations.
#include "plan/definition.hpp"

#include "plan/graph.hpp"

namespace lu::plan {

std::vector<size_t> running_order(const Unit& unit) {
  std::vector<size_t> indexes(unit.populations.size());
  std::iota(indexes.begin(), indexes.end(), 0);
  std::ranges::sort(
      indexes, {}, [&](size_t index) { return std::tie(unit.populations[index].order, unit.populations[index].name); });
  return indexes;
}

std::vector<GroupedPopulation> parallel_groups(const Unit& unit, int parallel) {
  std::vector<GroupedPopulation> grouped;
  std::map<int, int> started;
  for (const size_t index : running_order(unit)) {
    const Population& population = unit.populations[index];
    grouped.push_back({index, population.enabled ? started[population.order]++ / parallel + 1 : 0});
  }
  return grouped;
}

TableOrders table_orders(const Unit& unit) {
  TableOrders orders;
  for (const Population& population : unit.populations) {
    int& lowest = orders.try_emplace(population.target, population.order).first->second;
    lowest = std::min(lowest, population.order);
  }
  return orders;
}

std::int64_t default_order(const TableOrders& orders, const Population& population) {
  const auto order_of = [&](Oid table) -> std::int64_t {
    const auto found = orders.find(table);
    return found == orders.end() ? 0 : found->second;
  };
  return population.is_root() ? 1 : std::max(order_of(population.parent) + 1, order_of(population.target));
}

std::set<Oid> owned_tables(const Unit& unit) {
  Edges children;
  for (const Population& population : unit.populations) {
    if (population.owns_rows()) {
      children[population.parent].push_back(population.target);
    }
  }
  const std::vector<Oid> roots = children[0];
  return reachable(children, roots);
}

}  // namespace lu::plan
