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

class ObstacleFinder {
 public:
  ObstacleFinder(const Unit& unit, const Schema& schema, const std::set<Link>& made_before)
      : unit_(unit),
        schema_(schema),
        made_before_(made_before),
        orders_(table_orders(unit)),
        owned_(owned_tables(unit)) {
    for (const Key& key : effective_keys(schema)) {
      ways_in_[key.link.target].push_back({key.link, true, key.clears_on_delete});
      ways_in_[key.link.parent].push_back({key.link.mirror(), false, false});
    }
  }

  std::vector<Omission> find(Oid table) {
    std::map<Oid, const Way*> leads_to{{table, nullptr}};
    for (std::deque<Oid> waiting{table}; !waiting.empty(); waiting.pop_front()) {
      std::vector<Omission> omissions;
      for (const Way& way : ways_in_[waiting.front()]) {
        if (orders_.contains(way.link.parent)) {
          omissions.push_back({judge(way), way.link, way.owned});
        } else if (leads_to.emplace(way.link.parent, &way).second) {
          waiting.push_back(way.link.parent);
        }
      }
      if (!omissions.empty()) {
        for (const Way* way = leads_to.at(waiting.front()); way != nullptr; way = leads_to.at(way->link.target)) {
          omissions.insert(omissions.begin(), {Omission::Kind::behind, way->link, way->owned});
        }
        return omissions;
      }
    }
    return {};
  }

 private:
  struct Way {
    Link link;
    bool owned;
    bool clears_on_delete;
  };

  [[nodiscard]] bool is_or_inherits(Oid table, Oid ancestor) const {
    return table == ancestor || std::ranges::count(schema_.tables.at(ancestor).children, table) > 0;
  }

  [[nodiscard]] Omission::Kind judge(const Way& way) const {
    using Kind = Omission::Kind;
    const Oid table = way.link.target;
    if (way.owned && !owned_.contains(way.link.parent)) {
      return Kind::below_referenced;
    }
    if (way.clears_on_delete) {
      return Kind::clears_on_delete;
    }
    if (way.owned && std::ranges::any_of(unit_.excluded, [&](Oid other) { return is_or_inherits(table, other); })) {
      return Kind::excluded;
    }
    if (way.owned && is_or_inherits(table, unit_.root)) {
      return Kind::child_of_root;
    }
    return made_before_.contains(way.link.canonical()) ? Kind::dropped : Kind::none;
  }

  const Unit& unit_;
  const Schema& schema_;
  const std::set<Link>& made_before_;
  TableOrders orders_;
  std::set<Oid> owned_;
  std::map<Oid, std::vector<Way>> ways_in_;
};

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
  return ObstacleFinder(unit, schema, made_before).find(table);
}

}  // namespace lu::plan
