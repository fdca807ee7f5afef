// Decides which populations the local foreign keys call for: owned ones down from the root, and then referenced ones
// for every key that leaves a table of the unit. The result depends on names alone, never on OIDs.
#include "plan/definition.hpp"

namespace lu::plan {
namespace {

class Discovery {
 public:
  Discovery(const Unit& unit, const Schema& schema, const std::set<Link>& made_before, const Usable& usable,
            const Attempt& attempt)
      : unit_(unit),
        schema_(schema),
        usable_(usable),
        attempt_(attempt),
        orders_(table_orders(unit)),
        made_before_(made_before) {
    for (Key& key : effective_keys(schema)) {
      keys_to_[key.link.parent].push_back(key);
      keys_from_[key.link.target].push_back(std::move(key));
    }
    for (const size_t index : running_order(unit)) {
      remember(unit.populations[index]);
    }
  }

  std::vector<Discovered> run() && {
    add_owned_links();
    add_referenced_links();
    return std::move(found_);
  }

 private:
  void add_owned_links() {
    const std::set<Oid> never_owned = never_owned_tables();
    std::set<Oid> owned = owned_tables(unit_);
    for (const Oid table : owned) {
      visit_later(table);
    }
    while (const Oid table = next_table()) {
      for (const Key& key : keys_to_[table]) {
        const Oid child = key.link.target;
        if (!key.clears_on_delete && !never_owned.contains(child) && add(key.link, true, key.origin) &&
            owned.insert(child).second) {
          visit_later(child);
        }
      }
    }
  }

  void add_referenced_links() {
    for (const auto& [table, ways] : ways_in_) {
      visit_later(table);
    }
    while (const Oid table = next_table()) {
      for (const Key& key : keys_from_[table]) {
        // A second way into a table makes the mirror of its first worth following, so the table is visited again.
        if ((key.has_array || !is_only_way_in(key.link)) && add(key.link.mirror(), false, key.origin) &&
            ways_in_[key.link.parent].size() <= 2) {
          visit_later(key.link.parent);
        }
      }
    }
  }

  [[nodiscard]] std::set<Oid> never_owned_tables() const {
    std::vector<Oid> named = unit_.excluded;
    named.push_back(unit_.root);
    std::set<Oid> tables(named.begin(), named.end());
    for (const Oid table : named) {
      const std::vector<Oid>& children = schema_.tables.at(table).children;
      tables.insert(children.begin(), children.end());
    }
    return tables;
  }

  // Then every row of the table points at a row that the instance already has. With an array, at others too.
  [[nodiscard]] bool is_only_way_in(const Link& link) const {
    const std::vector<Population>& ways = ways_in_.at(link.target);
    return ways.size() == 1 && ways.front().owned && link_of(ways.front()).canonical() == link.canonical();
  }

  // An owned link does not stand in for a referenced one, which also follows the parent's referenced rows.
  [[nodiscard]] bool is_settled(const Link& link, bool owned) const {
    return made_before_.contains(link) || referenced_links_.contains(link) || (owned && owned_links_.contains(link));
  }

  bool add(const Link& link, bool owned, KeyOrigin origin) {
    const bool is_full = unit_.populations.size() + found_.size() > max_populations;
    if (is_full || is_settled(link.canonical(), owned) || !usable_(link)) {
      return false;
    }
    Population population;
    set_link(population, link);
    population.owned = owned;
    population.name = free_name(population);
    population.order = checked_order(default_order(orders_, population), attempt_);
    read_like_siblings(population);
    orders_.try_emplace(population.target, population.order);
    remember(population);
    found_.push_back({std::move(population), origin});
    return true;
  }

  // Where the user has said which source table fills a table, its new populations read the same one.
  void read_like_siblings(Population& population) {
    for (const Population& sibling : ways_in_[population.target]) {
      if (sibling.query.empty()) {
        population.source = sibling.source;
        population.source_schema = sibling.source_schema;
        population.source_table = sibling.source_table;
        return;
      }
    }
  }

  void remember(const Population& population) {
    names_.insert(population.name);
    if (population.adds_rows()) {
      (population.owned ? owned_links_ : referenced_links_).insert(link_of(population).canonical());
      ways_in_[population.target].push_back(population);
    }
  }

  std::string free_name(const Population& population) {
    const std::string& table = schema_.tables.at(population.target).name;
    const std::string& parent = schema_.tables.at(population.parent).name;
    const std::string longer =
        population.owned ? cat(table, "_by_", population.columns.front()) : cat(table, "_for_", parent);
    const std::string longest = cat(longer, "_", population.owned ? parent : population.parent_columns.front());
    for (const std::string& name : {table, longer, longest}) {
      if (!names_.contains(name)) {
        return name;
      }
    }
    std::string numbered;
    do {
      numbered = cat(longer, "_", ++repeats_[longer] + 1);
    } while (names_.contains(numbered));
    return numbered;
  }

  // Tables are visited by order and name, so that each gets its lowest order first, and the same one on every server.
  void visit_later(Oid table) {
    const SchemaTable& names = schema_.tables.at(table);
    waiting_.emplace(orders_.at(table), names.name, names.schema, table);
  }

  Oid next_table() { return waiting_.empty() ? 0 : std::get<Oid>(waiting_.extract(waiting_.begin()).value()); }

  const Unit& unit_;
  const Schema& schema_;
  const Usable& usable_;
  const Attempt& attempt_;
  TableOrders orders_;
  const std::set<Link>& made_before_;
  std::set<Link> owned_links_;
  std::set<Link> referenced_links_;
  std::map<Oid, std::vector<Key>> keys_from_;
  std::map<Oid, std::vector<Key>> keys_to_;
  std::map<Oid, std::vector<Population>> ways_in_;  // the populations that bring rows to each table
  std::set<std::string> names_;
  std::map<std::string, int> repeats_;
  std::set<std::tuple<int, std::string, std::string, Oid>> waiting_;
  std::vector<Discovered> found_;
};

}  // namespace

std::vector<Discovered> discover(const Unit& unit, const Schema& schema, const std::set<Link>& made_before,
                                 const Usable& usable, const Attempt& attempt) {
  return Discovery(unit, schema, made_before, usable, attempt).run();
}

}  // namespace lu::plan
