// Copies the rows of a plan.
#pragma once

#include "load/plan.hpp"
#include "pool/readers.hpp"
#include "write/sequences.hpp"

namespace lu::load {

struct Filled {
  int64 rows = 0;                       // read from the source
  std::chrono::microseconds elapsed{};  // from the first row until the table was complete
  std::optional<write::Sequences> sequences;
};

// Clears, fills, indexes and analyzes the tables, and checks their keys. `source` is the plan's number in `readers`,
// which thereby decides the snapshot. The result is by table.
std::vector<Filled> fill(const Plan& plan, pool::Readers& readers, size_t source);

}  // namespace lu::load
