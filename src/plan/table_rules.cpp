#include "plan/table_rules.hpp"

#include "plan/graph.hpp"

namespace lu::plan {
namespace {

bool owns_by_link(const Population& population) { return population.owns_rows() && !population.is_root(); }

std::map<Oid, Names> owning_keys(const Unit& unit, const Schema& schema) {
  std::map<Oid, Names> chosen;
  for (const auto& [table, rule] : unit.table_rules) {
    if (rule.owning_key.empty() || !schema.tables.contains(table)) {
      continue;
    }
    chosen[table] = rule.owning_key;
    for (const Oid child : schema.tables.at(table).children) {
      chosen.try_emplace(child, rule.owning_key);
    }
  }
  return chosen;
}

}  // namespace

bool is_overruled(const Population& population, const Names& owning_key) {
  return owns_by_link(population) && !std::ranges::is_permutation(population.columns, owning_key);
}

std::set<Link> overruled_links(const Unit& unit, const Schema& schema) {
  const std::map<Oid, Names> chosen = owning_keys(unit, schema);
  std::set<Link> others;
  if (chosen.empty()) {
    return others;
  }
  std::set<Oid> in_force;
  const auto consider = [&](const Link& link) {
    const auto key = chosen.find(link.target);
    if (key != chosen.end() && std::ranges::is_permutation(link.columns, key->second)) {
      in_force.insert(link.target);
    } else if (key != chosen.end()) {
      others.insert(link.canonical());
    }
  };
  for (const Key& key : effective_keys(schema)) {
    consider(key.link);
  }
  for (const Population& population : unit.populations) {
    if (owns_by_link(population)) {
      consider(link_of(population));
    }
  }
  std::erase_if(others, [&](const Link& link) { return !in_force.contains(link.target); });
  return others;
}

std::set<Link> links_needed_by(const std::vector<Oid>& tables, const std::vector<Key>& keys) {
  Edges parents;
  for (const Key& key : keys) {
    parents[key.link.target].push_back(key.link.parent);
  }
  const std::set<Oid> reached = reachable(parents, tables);
  std::set<Link> links;
  for (const Key& key : keys) {
    if (reached.contains(key.link.target)) {
      links.insert(key.link.mirror().canonical());
    }
  }
  return links;
}

std::vector<Names> other_owners(const Unit& unit) {
  std::map<Oid, std::vector<size_t>> owners;
  for (const size_t index : running_order(unit)) {
    if (owns_by_link(unit.populations[index])) {
      owners[unit.populations[index].target].push_back(index);
    }
  }
  std::vector<Names> others(unit.populations.size());
  for (const auto& [table, indexes] : owners) {
    for (const size_t index : indexes) {
      for (const size_t other : indexes) {
        if (other != index) {
          others[index].push_back(unit.populations[other].name);
        }
      }
    }
  }
  return others;
}

}  // namespace lu::plan
