// Making, changing and dropping a population.
#pragma once

#include "define/edit.hpp"
#include "define/resolve_link.hpp"
#include "plan/edits.hpp"

namespace lu::define {

// The settings that were given, as the user typed them. An empty text clears its setting.
struct PopulationChange {
  std::optional<bool> owned;
  std::optional<std::string> source;
  std::optional<std::string> source_table;
  std::optional<std::string> filter;
  std::optional<std::string> source_filter;
  std::optional<std::string> query;
  std::optional<bool> local;
  std::optional<Mode> mode;
  FreshnessChange freshness;
};

struct NewPopulation {
  std::string name;
  Oid target = 0;
  LinkRequest link;  // without a parent for a root population
  PopulationChange settings;
  std::optional<std::int64_t> order;
};

// Checks all that needs neither a source nor the orders.
Population checked_population(const Unit& unit, const NewPopulation& request, LockedTables& tables);

void add_population(std::string_view unit_name, const NewPopulation& request);
void alter_population(std::string_view unit_name, std::string_view name, const PopulationChange& change);
void drop_population(std::string_view unit_name, std::string_view name);
void set_enabled(std::string_view unit_name, std::string_view name, bool enabled);
std::vector<plan::Move> link_population(std::string_view unit_name, std::string_view name, const LinkRequest& link);
std::vector<plan::Move> set_order(std::string_view unit_name, std::string_view name, std::int64_t order);

}  // namespace lu::define
