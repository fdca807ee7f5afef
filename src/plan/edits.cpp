// Changes to a unit's populations. Each keeps the rules, or throws and leaves the unit as it was.
#include "plan/definition.hpp"

#include <limits>

namespace lu::plan {
namespace {

Attempt attempt_to(std::string_view verb, const Unit& unit, const std::string& population, const TableLabel& label,
                   std::string_view rest = "") {
  return {cat("cannot ", verb, " population ", in_quotes(population), " of unit ", in_quotes(unit.name), rest),
          population, label};
}

size_t index_of(const Unit& unit, std::string_view name) {
  return &find_population(unit, name) - unit.populations.data();
}

void accept(Unit& unit, Unit edited, const Attempt& attempt) {
  check_rules(edited, attempt);
  unit = std::move(edited);
}

// For each table, the populations that hold its lowest order.
std::map<Oid, std::vector<size_t>> lowest_populations(const Unit& unit) {
  const TableOrders orders = table_orders(unit);
  std::map<Oid, std::vector<size_t>> lowest;
  for (size_t i = 0; i < unit.populations.size(); ++i) {
    if (unit.populations[i].order == orders.at(unit.populations[i].target)) {
      lowest[unit.populations[i].target].push_back(i);
    }
  }
  return lowest;
}

// The lowest populations of `parent`, of their parents, and so on. They stay where they are when `moved` rises.
std::set<size_t> chain_of(const Unit& unit, Oid parent, size_t moved, const Attempt& attempt) {
  auto lowest = lowest_populations(unit);
  std::set<size_t> chain;
  std::vector<Oid> waiting{parent};
  while (!waiting.empty()) {
    const std::vector<size_t> holders = std::exchange(lowest[waiting.back()], {});
    waiting.pop_back();
    if (holders == std::vector{moved}) {
      throw Error(sqlstate::invalid_definition, attempt.refusal)
          .with_detail(cat("The order of table ", attempt.label(parent), " depends on this population."))
          .with_hint("Add another population for this link instead.");
    }
    for (const size_t holder : holders) {
      if (holder != moved) {
        chain.insert(holder);
        waiting.push_back(unit.populations[holder].parent);
      }
    }
  }
  return chain;
}

void raise_keeping_gaps(Unit& unit, size_t moved, int order, const std::set<size_t>& chain, const Attempt& attempt) {
  const int old_order = unit.populations[moved].order;
  for (size_t i = 0; i < unit.populations.size(); ++i) {
    Population& population = unit.populations[i];
    if (i == moved || (population.order > old_order && !chain.contains(i))) {
      population.order = checked_order(std::int64_t{population.order} + order - old_order, attempt);
    }
  }
}

std::vector<Move> accept_moves(Unit& unit, Unit edited, const Attempt& attempt) {
  std::vector<Move> moves;
  for (const size_t i : running_order(edited)) {
    if (edited.populations[i].order != unit.populations[i].order) {
      moves.push_back({unit.populations[i].name, unit.populations[i].order, edited.populations[i].order});
    }
  }
  accept(unit, std::move(edited), attempt);
  return moves;
}

// Visits the tables from the root in ascending order. Populations that it never reaches are taken out.
void settle_orders(Unit& unit) {
  std::map<Oid, std::vector<Population*>> children;
  for (Population& population : unit.populations) {
    children[population.parent].push_back(&population);
  }
  std::set<Oid> reached;
  std::set<std::pair<int, Oid>> waiting{{0, 0}};
  while (!waiting.empty()) {
    const auto [order, table] = waiting.extract(waiting.begin()).value();
    if (order == std::numeric_limits<int>::max() || !reached.insert(table).second) {
      continue;
    }
    for (Population* child : children[table]) {
      child->order = std::max(child->order, order + 1);
      waiting.emplace(child->order, child->target);
    }
  }
  std::erase_if(unit.populations, [&](const Population& population) { return !reached.contains(population.parent); });
}

// The unit without the settings that cannot change what a sync gives.
Unit result_settings(Unit unit) {
  unit.runners.clear();
  unit.excluded.clear();
  unit.excluded_patterns.clear();
  unit.freshness = {};
  unit.sync_timeout_us = 0;
  for (Population& population : unit.populations) {
    population.freshness.reset();
  }
  return unit;
}

bool owns_same_rows(const Population& left, const Population& right) {
  return link_of(left).canonical() == link_of(right).canonical() && left.filter == right.filter &&
         left.owned == right.owned && left.mode == right.mode;
}

}  // namespace

const Population& find_population(const Unit& unit, std::string_view name) {
  Names names;
  for (const Population& population : unit.populations) {
    names.push_back(population.name);
  }
  const std::optional<std::string> found = match_name(names, name);
  if (!found) {
    throw Error(sqlstate::undefined_object,
                cat("population ", in_quotes(name), " of unit ", in_quotes(unit.name), " does not exist"))
        .with_hint(cat("lu.plan(", sql_literal(unit.name), ") lists the unit's populations."));
  }
  return *std::ranges::find(unit.populations, *found, &Population::name);
}

void check_name_is_free(const Unit& unit, const std::string& name) {
  if (std::ranges::find(unit.populations, name, &Population::name) != unit.populations.end()) {
    throw Error(sqlstate::duplicate_object,
                cat("population ", in_quotes(name), " of unit ", in_quotes(unit.name), " already exists"))
        .with_hint("Choose another name, or change it with lu.alter_population.");
  }
}

void add_population(Unit& unit, Population population, std::optional<std::int64_t> order, const TableLabel& label) {
  check_name_is_free(unit, population.name);
  const Attempt attempt = attempt_to("add", unit, population.name, label);
  population.order = checked_order(order.value_or(default_order(table_orders(unit), population)), attempt);
  if (population.parent == population.target && !table_orders(unit).contains(population.target)) {
    throw Error(sqlstate::invalid_definition, attempt.refusal)
        .with_detail(cat("Its parent table ", label(population.parent), " has no other population."))
        .with_hint("Add a population for the parent table first.");
  }
  Unit edited = unit;
  edited.populations.push_back(std::move(population));
  accept(unit, std::move(edited), attempt);
}

void replace_population(Unit& unit, const Population& population, std::string_view verb, const TableLabel& label) {
  Unit edited = unit;
  edited.populations[index_of(unit, population.name)] = population;
  accept(unit, std::move(edited), attempt_to(verb, unit, population.name, label));
}

void drop_population(Unit& unit, std::string_view name, const TableLabel& label) {
  const std::string dropped = find_population(unit, name).name;
  Unit edited = unit;
  std::erase_if(edited.populations, [&](const Population& population) { return population.name == dropped; });
  accept(unit, std::move(edited), attempt_to("drop", unit, dropped, label));
}

std::vector<Move> set_order(Unit& unit, std::string_view name, std::int64_t order, const TableLabel& label) {
  const size_t moved = index_of(unit, name);
  const Population& population = unit.populations[moved];
  const Attempt attempt = attempt_to("set", unit, population.name, label, cat(" to order ", order));
  const int new_order = checked_order(order, attempt);
  Unit edited = unit;
  if (new_order > population.order && lowest_populations(unit).at(population.target) == std::vector{moved}) {
    // Its chain is below its old order, so it stays without being named.
    raise_keeping_gaps(edited, moved, new_order, {}, attempt);
  } else {
    edited.populations[moved].order = new_order;
  }
  return accept_moves(unit, std::move(edited), attempt);
}

std::vector<Move> link_population(Unit& unit, std::string_view name, const Link& link, const TableLabel& label) {
  const size_t moved = index_of(unit, name);
  const Population& population = unit.populations[moved];
  const Attempt attempt = attempt_to("link", unit, population.name, label, cat(" to table ", label(link.parent)));
  Unit edited = unit;
  set_link(edited.populations[moved], link);
  const TableOrders orders = table_orders(unit);
  if (const auto parent = orders.find(link.parent); parent != orders.end() && population.order <= parent->second) {
    const std::set<size_t> chain = chain_of(unit, link.parent, moved, attempt);
    raise_keeping_gaps(edited, moved, checked_order(std::int64_t{parent->second} + 1, attempt), chain, attempt);
  }
  return accept_moves(unit, std::move(edited), attempt);
}

void remove_tables(Unit& unit, const std::set<Oid>& dropped) {
  std::erase_if(unit.excluded, [&](Oid table) { return dropped.contains(table); });
  std::erase_if(unit.table_rules, [&](const auto& entry) { return dropped.contains(entry.first); });
  std::erase_if(unit.populations, [&](const Population& population) { return dropped.contains(population.target); });
  const std::set<Oid> owned = owned_tables(unit);
  std::erase_if(unit.populations, [&](const Population& population) {
    return population.owned && !population.is_root() && !owned.contains(population.parent);
  });
  settle_orders(unit);
}

void stamp_edit(const Unit& before, Unit& after, int& last_population_id) {
  if (result_settings(before) == result_settings(after)) {
    return;
  }
  after.revision = before.revision + 1;
  std::map<int, const Population*> earlier;
  for (const Population& population : before.populations) {
    earlier[population.id] = &population;
  }
  for (Population& population : after.populations) {
    if (population.id == 0) {
      population.id = ++last_population_id;
      population.linked_revision = after.revision;
    } else if (!owns_same_rows(*earlier.at(population.id), population)) {
      population.linked_revision = after.revision;
    }
  }
}

}  // namespace lu::plan
