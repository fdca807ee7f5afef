#pragma once

#include "pg/base.hpp"

#include "plan/radix_sort.hpp"

namespace lu::load {

// Builds the indexes of tables that were filled in bulk. It keeps its memory from one to the next.
class IndexBuilder {
 public:
  // Also checks the index's unique or exclusion constraint.
  void build(Oid index);

 private:
  std::vector<plan::KeyedValue> entries_;
  std::vector<plan::KeyedValue> spare_;
};

}  // namespace lu::load
