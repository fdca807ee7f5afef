// The ways to check one foreign key. The load's lock on one of its ends keeps other transactions from breaking it.
#pragma once

#include "load/spool.hpp"
#include "rows/key_set.hpp"
#include "write/local_table.hpp"

namespace lu::load {

class KeyCheck {
 public:
  explicit KeyCheck(const ForeignKey& key);

  void all_rows(Oid constraint);
  // The spools hold values of the child's columns, and of the parent's.
  void parents_exist(Spool& needed);
  void no_children_need(Spool& removed);

 private:
  struct End {
    End(Oid oid, const Names& names);

    TableDef table;
    write::LocalTable local;
    Columns columns;
  };
  class Batches;

  bool is_complete(rows::Row key) const;
  // For each of `keys`, whether `in` has a row with it.
  std::vector<bool> find(const rows::KeySet& keys, const End& from, const End& in) const;
  void require_parents(const rows::KeySet& keys) const;
  [[nodiscard]] Error violation(std::string detail) const;

  const ForeignKey& key_;
  pg::Memory memory_;
  pg::UseMemory use_{memory_};
  End child_;
  End parent_;
  pg::HeldSnapshot snapshot_ = pg::HeldSnapshot::latest();
};

}  // namespace lu::load
