// Keeps the tables of a load as they were planned, whatever the user's own code does while they are filled.
//
// Locks keep out only other transactions. So the tables stay open, which makes the server refuse most DDL on them, and
// once such code may have run, a table is compared with its plan before it is used.
#pragma once

#include "load/load.hpp"

namespace lu::load {

class HeldTables : NonCopyable {
 public:
  // The methods have been chosen: a table that is open cannot get `bulk`.
  explicit HeldTables(const Plan& plan);
  ~HeldTables();

  void check_before_filling(size_t table);
  void check_all() const;

 private:
  void check(size_t table, const TableDef& now) const;

  const Plan& plan_;
  std::vector<Relation> relations_;
  bool may_have_changed_ = false;
};

}  // namespace lu::load
