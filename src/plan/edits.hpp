// Changes to a unit's populations. Each keeps the rules, or throws and leaves the unit as it was.
#pragma once

#include "plan/links.hpp"
#include "plan/rules.hpp"

namespace lu::plan {

struct Move {
  std::string population;
  int old_order = 0;
  int new_order = 0;

  bool operator==(const Move&) const = default;
};

// By its name as people type it. An unknown name is an error.
const Population& find_population(const Unit& unit, std::string_view name);

void check_name_is_free(const Unit& unit, const std::string& name);

void add_population(Unit& unit, Population population, std::optional<std::int64_t> order, const TableLabel& label);
// Replaces the population of the same name. `verb` names the edit in an error.
void replace_population(Unit& unit, const Population& population, std::string_view verb, const TableLabel& label);
void drop_population(Unit& unit, std::string_view name, const TableLabel& label);

// These return the populations that moved, in their new running order.
std::vector<Move> set_order(Unit& unit, std::string_view name, std::int64_t order, const TableLabel& label);
std::vector<Move> link_population(Unit& unit, std::string_view name, const Link& link, const TableLabel& label);

// Takes out the populations of dropped tables and those below them, and raises any that is no longer above its parent.
void remove_tables(Unit& unit, const std::set<Oid>& dropped);

// Numbers the new populations of `after`, and raises its revisions as far as the edit from `before` calls for.
void stamp_edit(const Unit& before, Unit& after, int& last_population_id);

}  // namespace lu::plan
