// Finds the partition in which a row belongs.
//
// The server's own routing is made for inserts: it locks each partition against a mirror or an index build, and fails
// for a row that none takes. A comparison may do neither.
#pragma once

#include "rows/row.hpp"

namespace lu::load {

// It lives in the memory context that is current when it is made. The table and all its partitions are locked.
class LeafFinder {
 public:
  explicit LeafFinder(const TableDef& table);

  // A number among the table's leaves, if one of them takes the row.
  [[nodiscard]] std::optional<uint16> find(rows::Row row);

 private:
  const TableDef& table_;
  std::map<Oid, List*> keys_;  // by partitioned table: an ExprState for each part, over the columns of the root
  ExprContext* context_;
};

}  // namespace lu::load
