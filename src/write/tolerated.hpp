// Decides which constraints a copied row may break: those that are NOT VALID both where it comes from and where it
// goes.
//
// The source's rows may be older than such a constraint, and the target's makes no promise about old rows, so nothing
// that the server relies on becomes untrue. One that only the target has left NOT VALID guards new rows, ours included.
#pragma once

#include "pg/base.hpp"

namespace lu::write {

class Tolerated {
 public:
  // Rows of `source` are copied to `target`.
  void add(const TableDef& target, const TableDef& source);

  // These take a constraint of a target.
  [[nodiscard]] bool has(const ForeignKey& key) const { return constraints_.contains(key.oid); }
  [[nodiscard]] bool has(const UnvalidatedCheck& check) const { return constraints_.contains(check.oid); }
  // Whether a target has a constraint that is NOT VALID there only.
  [[nodiscard]] bool is_one_sided() const { return is_one_sided_; }

 private:
  std::set<Oid> constraints_;
  bool is_one_sided_ = false;
};

}  // namespace lu::write
