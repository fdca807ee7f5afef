#include "plan/why.hpp"

namespace lu::plan {
namespace {

template <typename Usable>
std::vector<size_t> shortest_chain(const Unit& unit, Oid table, Usable usable) {
  std::map<Oid, std::vector<size_t>> below;
  for (const size_t index : running_order(unit)) {
    if (usable(unit.populations[index])) {
      below[unit.populations[index].parent].push_back(index);
    }
  }
  std::map<Oid, size_t> way_in;
  for (std::deque<Oid> waiting{0}; !waiting.empty(); waiting.pop_front()) {
    for (const size_t index : below[waiting.front()]) {
      if (way_in.emplace(unit.populations[index].target, index).second) {
        waiting.push_back(unit.populations[index].target);
      }
    }
  }
  std::vector<size_t> chain;
  for (Oid at = table; way_in.contains(at); at = unit.populations[chain.back()].parent) {
    chain.push_back(way_in.at(at));
  }
  std::ranges::reverse(chain);
  return chain;
}

// A link that a foreign key suggests, in either direction.
struct Way {
  Link link;
  bool owned;  // its target points at its parent
  bool clears_on_delete;
};

std::map<Oid, std::vector<Way>> ways_by_target(const Schema& schema) {
  std::map<Oid, std::vector<Way>> ways;
  for (const Key& key : effective_keys(schema)) {
    ways[key.link.target].push_back({key.link, true, key.clears_on_delete});
    ways[key.link.parent].push_back({key.link.mirror(), false, false});
  }
  return ways;
}

// Why discovery does not follow a way whose parent is in the unit.
Omission::Kind judge(const Way& way, const Unit& unit, const Schema& schema, const std::set<Link>& made_before) {
  using Kind = Omission::Kind;
  const auto is_or_inherits = [&](Oid ancestor) {
    return way.link.target == ancestor || std::ranges::count(schema.tables.at(ancestor).children, way.link.target) > 0;
  };
  if (way.owned && !owned_tables(unit).contains(way.link.parent)) {
    return Kind::below_referenced;
  }
  if (way.clears_on_delete) {
    return Kind::clears_on_delete;
  }
  if (way.owned && std::ranges::any_of(unit.excluded, is_or_inherits)) {
    return Kind::excluded;
  }
  if (way.owned && is_or_inherits(unit.root)) {
    return Kind::child_of_root;
  }
  return made_before.contains(way.link.canonical()) ? Kind::dropped : Kind::none;
}

}  // namespace

std::vector<size_t> chain_to(const Unit& unit, Oid table) {
  using Usable = bool (*)(const Population&);
  for (const Usable usable : std::initializer_list<Usable>{
           [](const Population& each) { return each.enabled && each.owns_rows(); },
           [](const Population& each) { return each.enabled && each.adds_rows(); },
           [](const Population& each) { return each.enabled; }, [](const Population&) { return true; }}) {
    if (std::vector<size_t> chain = shortest_chain(unit, table, usable); !chain.empty()) {
      return chain;
    }
  }
  return {};
}

std::vector<Omission> omissions_of(const Unit& unit, const Schema& schema, const std::set<Link>& made_before,
                                   Oid table) {
  const TableOrders in_unit = table_orders(unit);
  std::map<Oid, std::vector<Way>> ways_in = ways_by_target(schema);
  std::map<Oid, const Way*> leads_to{{table, nullptr}};
  for (std::deque<Oid> waiting{table}; !waiting.empty(); waiting.pop_front()) {
    std::vector<Omission> omissions;
    for (const Way& way : ways_in[waiting.front()]) {
      if (in_unit.contains(way.link.parent)) {
        omissions.push_back({judge(way, unit, schema, made_before), way.link});
      } else if (leads_to.emplace(way.link.parent, &way).second) {
        waiting.push_back(way.link.parent);
      }
    }
    if (!omissions.empty()) {
      for (const Way* way = leads_to.at(waiting.front()); way != nullptr; way = leads_to.at(way->link.target)) {
        omissions.insert(omissions.begin(), {Omission::Kind::behind, way->link});
      }
      return omissions;
    }
  }
  return {};
}

}  // namespace lu::plan
