// The foreign keys that touch the tables of a call.
#pragma once

#include "rows/key_type.hpp"

namespace lu::write {

inline constexpr size_t outside = SIZE_MAX;

// One end of a foreign key, seen from the call's tables.
struct KeyEnd {
  size_t table = outside;
  Columns columns;                  // of the target, as the key compares them
  std::vector<bool> leaves;         // of the target: those that the key is declared for
  bool is_whole = false;            // declared on the target itself, not on a partition
  bool holds_declared_key = false;  // then `columns` are set for a table outside the call too
};

// Holds the recast columns that something points at.
using StandIns = std::vector<std::shared_ptr<const Column>>;

struct Reference {
  // The columns of one end, which `table` has, as the key compares them.
  [[nodiscard]] Columns compared_columns(const TableDef& table, bool is_parent, StandIns& stand_ins) const;

  ForeignKey key;
  KeyEnd child;
  KeyEnd parent;
};

struct References {
  References() = default;
  explicit References(std::span<const TableDef> tables);

  // By table: those of the call that it references.
  [[nodiscard]] std::vector<std::vector<size_t>> parents() const;

  std::vector<Reference> all;
  // By target: numbers in `all`.
  std::vector<std::vector<size_t>> leaving;
  std::vector<std::vector<size_t>> arriving;

 private:
  StandIns stand_ins_;
};

}  // namespace lu::write
