// What follows from the execution orders of a unit's populations.
#pragma once

#include "core/base.hpp"

namespace lu::plan {

// Indexes into unit.populations: by order, then by name, bytewise.
std::vector<size_t> running_order(const Unit& unit);

struct Step {
  size_t population = 0;
  int parallel_group = 0;  // from 1 within each order; 0 for a disabled population
};

// The running order, in groups of up to `parallel` populations that fetch at once.
std::vector<Step> parallel_groups(const Unit& unit, int parallel);

// Each table's lowest order, disabled populations included.
using TableOrders = std::map<Oid, int>;
TableOrders table_orders(const Unit& unit);

// The order for a new population. It may lie beyond what an order can hold.
std::int64_t default_order(const TableOrders& orders, const Population& population);

// The tables that can hold owned rows.
std::set<Oid> owned_tables(const Unit& unit);

}  // namespace lu::plan
