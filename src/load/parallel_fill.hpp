// The part of a load that parallel workers do: the rows and the indexes of the bulk tables that they can write.
#pragma once

#include "load/held_tables.hpp"
#include "load/phases.hpp"
#include "write/index_build.hpp"
#include "write/key_checks.hpp"
#include "write/sequences.hpp"

namespace lu::load {

struct WrittenTable {
  size_t number = 0;
  std::chrono::steady_clock::time_point start{};
  std::vector<write::SequenceFeed> sequences{};
  std::map<Oid, write::IndexSize> built_indexes{};
};

// The tables have their new files. It sets their written slices and rows. What no worker could do, as when none starts
// or the source refuses them, is left to the caller, who has to rebuild every index that is not listed as built.
std::vector<WrittenTable> write_in_parallel(Plan& plan, PlanReaders& reads, HeldTables& held, write::KeyChecks& keys);

}  // namespace lu::load
