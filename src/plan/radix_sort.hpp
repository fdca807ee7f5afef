// Sorts the entries of an index on an integer column without comparing them.
#pragma once

#include "core/base.hpp"

namespace lu::plan {

struct KeyedValue {
  std::int64_t key;
  std::uint64_t value;

  bool operator==(const KeyedValue&) const = default;
};

// Stable, in a pass for each 11 bits by which the keys differ. `spare` is room that the next call can use again.
void sort_by_key(std::vector<KeyedValue>& items, std::vector<KeyedValue>& spare);

}  // namespace lu::plan
