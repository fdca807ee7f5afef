// Finds the ranges of rows in which a table differs from the source's, by hashes that each side computes for itself.
//
// Only equality is proven: outside a table's `condition`, both sides hold the same rows, each as often. The rows inside
// it may be equal too, and have to be read and matched.
#pragma once

#include "load/load.hpp"
#include "pool/readers.hpp"

namespace lu::load {

struct DifferingRanges {
  [[nodiscard]] bool is_none() const { return condition == "false"; }
  [[nodiscard]] bool is_all() const { return condition == "true"; }

  std::string condition = "true";  // SQL for either side, which names the table as a filter does
  int64 equal_rows = 0;            // that each side has outside it, of those that match the filters
};

enum class Hashing : bool {
  spares_network,  // expects equal tables, and hashes again what differs
  spares_time,     // gives up on a table if a sample shows that reading it is quicker
};

// By position in `tables`, which are numbers in the plan. A table that cannot be hashed differs in all its rows. The
// current role may read the local tables, and `snapshot` is the one in which their rows are matched afterwards.
std::vector<DifferingRanges> find_differing_ranges(const Plan& plan, std::span<const size_t> tables,
                                                   pool::Readers& readers, size_t source, Snapshot snapshot,
                                                   Hashing hashing);

// While it lives, this database reads filters and writes values as the source's session does. A condition selects the
// rows that were hashed only under these settings.
class SourceSettings {
 public:
  explicit SourceSettings(const source::Access& access);

 private:
  pg::LocalSettings settings_;
  pg::DatabaseEncoding encoding_;
};

}  // namespace lu::load
