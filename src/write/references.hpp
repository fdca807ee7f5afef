// The foreign keys that touch the tables of a call.
#pragma once

#include "rows/key_type.hpp"

namespace lu::write {

inline constexpr size_t outside = SIZE_MAX;

// One end of a foreign key, seen from the call's tables.
struct KeyEnd {
  size_t table = outside;
  Columns columns;           // of the target
  std::vector<bool> leaves;  // of the target: those that the key is declared for
  bool is_whole = false;     // declared on the target itself, not on a partition
};

struct Reference {
  ForeignKey key;
  KeyEnd child;
  KeyEnd parent;
};

struct References {
  References() = default;
  explicit References(std::span<const TableDef> tables);

  std::vector<Reference> all;
  // By target: numbers in `all`.
  std::vector<std::vector<size_t>> leaving;
  std::vector<std::vector<size_t>> arriving;
};

}  // namespace lu::write
