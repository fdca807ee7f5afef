// Reads the tables of a plan in slices, and hands their rows to a target.
//
// It decides the order: the largest tables first, so that no worker is left with one at the end, and a table whose own
// code may read others only after its parents.
#pragma once

#include "load/plan.hpp"
#include "write/target.hpp"

namespace lu::load {

// Returns how many rows it read of each table. It leaves Target::finish() to the caller.
std::vector<int64> fill(const Plan& plan, write::Target& target);

}  // namespace lu::load
