// The rules that hold for a unit's populations after every edit.
#pragma once

#include "core/base.hpp"

namespace lu::plan {

inline constexpr size_t max_populations = 10'000;

// A table's name, for messages.
using TableLabel = std::function<std::string(Oid)>;

// What is being tried, for the error that refuses it.
struct Attempt {
  std::string refusal;     // `cannot drop population "a" of unit "b"`
  std::string population;  // the one being edited, if any
  TableLabel label;
};

void check_rules(const Unit& unit, const Attempt& attempt);

// Refuses an order below 1, and one that an integer cannot hold.
int checked_order(std::int64_t order, const Attempt& attempt);

}  // namespace lu::plan
