// Makes the heap tuples of a bulk table, in the caller or in a parallel worker.
//
// It enforces what the executor would: routing, generated columns, NOT NULL and CHECK.
#pragma once

#include "write/table_writer.hpp"

namespace lu::load {

// It lives in the memory context that is current when it is made.
class TupleMaker : NonCopyable {
 public:
  struct Made {
    uint16 leaf;
    HeapTuple tuple;
  };

  TupleMaker(const write::LocalTable& table, Snapshot snapshot);

  // The row has its defaults.
  Made make(rows::Row row, MemoryContext memory);
  // For a tuple that was formed elsewhere, of a table without partitions and generated columns.
  void check(TupleTableSlot* formed, bool has_nulls);

 private:
  struct Leaf {
    Leaf(const write::LocalTable::Leaf& local, Snapshot snapshot);
    void check(TupleTableSlot* row) const noexcept;

    Relation relation;
    write::Statement statement;
    TupleTableSlot* converted;
    bool has_constraints;
    bool has_checks;
    bool has_generated;
  };

  const Leaf& open(uint16 leaf);

  const write::LocalTable& table_;
  Snapshot snapshot_;
  MemoryContext memory_ = CurrentMemoryContext;
  write::TableWriter router_;
  std::vector<std::unique_ptr<Leaf>> leaves_;
};

}  // namespace lu::load
