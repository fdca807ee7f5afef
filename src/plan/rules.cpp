// The rules that hold for a unit's populations after every edit.
#include "plan/definition.hpp"

#include <limits>

namespace lu::plan {
namespace {

void check_role(const Unit& unit, const Population& population, const Attempt& attempt) {
  const auto refuse = [&](std::string detail, std::string hint) {
    throw Error(sqlstate::invalid_definition, attempt.refusal)
        .with_detail(std::move(detail))
        .with_hint(std::move(hint));
  };
  if (population.is_root() && population.target != unit.root) {
    refuse(cat("A population without a parent must fill the root table, ", attempt.label(unit.root), "."),
           "Give it a parent.");
  }
  if (population.is_root() && !population.owned) {
    refuse("A root population is always owned.", "Leave out owned => false, or give it a parent.");
  }
  if (!population.is_root() && population.target == unit.root && population.owns_rows()) {
    refuse(cat("An instance owns no other row of the root table, ", attempt.label(unit.root), "."),
           "Use owned => false.");
  }
  if (population.mode == Mode::remove && !population.owned) {
    refuse("A sync never deletes referenced rows.", "Use mode 'delete' on an owned link only.");
  }
}

void check_root(const Unit& unit, const Attempt& attempt) {
  if (std::ranges::none_of(unit.populations, [](const Population& population) {
        return population.is_root() && population.enabled && population.adds_rows();
      })) {
    throw Error(sqlstate::wrong_state, attempt.refusal)
        .with_detail("At least one root population in mode 'upsert' or 'insert' must stay enabled.")
        .with_hint("Add or enable another root population first.");
  }
}

// A fault in a population's link: either that population is being edited, or the edit takes away what it needs.
struct LinkFault {
  std::string_view sqlstate;
  std::string of_parent;
  std::string own_hint;
  std::string other_hint;
};

[[noreturn]] void refuse_link(const Population& population, const Attempt& attempt, const LinkFault& fault) {
  const std::string parent = attempt.label(population.parent);
  if (population.name == attempt.population) {
    throw Error(fault.sqlstate, attempt.refusal)
        .with_detail(cat("Its parent table ", parent, " ", fault.of_parent, "."))
        .with_hint(fault.own_hint);
  }
  throw Error(sqlstate::dependent_objects, attempt.refusal)
      .with_detail(cat("Population ", in_quotes(population.name), " would be linked to table ", parent, ", which then ",
                       fault.of_parent, "."))
      .with_hint(fault.other_hint);
}

void check_link(const Population& population, const TableOrders& orders, const std::set<Oid>& owned,
                const Attempt& attempt) {
  const auto parent = orders.find(population.parent);
  if (parent == orders.end()) {
    refuse_link(population, attempt,
                {sqlstate::invalid_definition, "has no population", "Add a population for the parent table first.",
                 "Drop or relink that population first."});
  }
  if (population.owned && !owned.contains(population.parent)) {
    refuse_link(population, attempt,
                {sqlstate::invalid_definition, "can have no owned rows",
                 "Use owned => false, or link it to a table that has owned rows.",
                 "Drop or relink that population first, or give it owned => false."});
  }
  if (population.order <= parent->second) {
    refuse_link(population, attempt,
                {sqlstate::invalid_parameter, cat("is first populated at order ", parent->second),
                 cat("Choose order ", std::int64_t{parent->second} + 1, " or higher, or link it to another parent."),
                 "Raise that population's order first, or drop or relink it."});
  }
}

}  // namespace

void check_rules(const Unit& unit, const Attempt& attempt) {
  if (unit.populations.size() > max_populations) {
    throw Error(sqlstate::limit_exceeded, attempt.refusal)
        .with_detail(cat("A unit can have at most ", max_populations, " populations."))
        .with_hint("Exclude tables, or split the entity into several units.");
  }
  for (const Population& population : unit.populations) {
    check_role(unit, population, attempt);
  }
  check_root(unit, attempt);

  const TableOrders orders = table_orders(unit);
  const std::set<Oid> owned = owned_tables(unit);
  // A fault of the edited population comes first, since it may be the cause of others.
  for (const bool edited : {true, false}) {
    for (const Population& population : unit.populations) {
      if (!population.is_root() && (population.name == attempt.population) == edited) {
        check_link(population, orders, owned, attempt);
      }
    }
  }
}

int checked_order(std::int64_t order, const Attempt& attempt) {
  if (order < 1) {
    throw Error(sqlstate::invalid_parameter, attempt.refusal)
        .with_detail("Orders start at 1.")
        .with_hint("Choose order 1 or higher.");
  }
  if (order > std::numeric_limits<int>::max()) {
    throw Error(sqlstate::out_of_range, attempt.refusal)
        .with_detail(
            cat("A population would get order ", order, ", and the highest is ", std::numeric_limits<int>::max(), "."))
        .with_hint("Use lower orders.");
  }
  return static_cast<int>(order);
}

}  // namespace lu::plan
