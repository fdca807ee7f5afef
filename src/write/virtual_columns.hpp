// Virtual generated columns, which no stored row holds.
//
// They are computed only for rows that leave the database's tables, in a document or an entity. A sync has no use for
// them, and must not fail where their expressions do, so no link may have one.
#pragma once

#include "rows/row.hpp"
#include "write/local_table.hpp"

namespace lu::write {

// It lives in the memory context that is current when it is made.
class VirtualColumns : NonCopyable {
 public:
  explicit VirtualColumns(const LocalTable& table);

  // The row as a SELECT shows it. Valid until the next call; new values live in the current memory context.
  rows::Row complete(rows::Place place, rows::Row stored);

 private:
  // A partition may have expressions of its own.
  struct Leaf {
    ExprContext* context = nullptr;
    std::vector<ExprState*> expressions;  // by `positions_`
  };

  void prepare(const LocalTable::Leaf& source, Leaf& leaf) const;

  const LocalTable& table_;
  MemoryContext memory_ = CurrentMemoryContext;
  std::vector<int> positions_;
  std::map<uint16, Leaf> leaves_;
  std::optional<rows::RowBuffer> row_;
};

// `subject` is the population.
void refuse_virtual_link(const TableDef& table, const Columns& columns, const std::string& subject);

}  // namespace lu::write
