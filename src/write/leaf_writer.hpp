// Writes to one plain table or partition, at the level where logical replication applies rows.
#pragma once

#include "rows/staged_table.hpp"
#include "write/local_table.hpp"
#include "write/triggers.hpp"

namespace lu::write {

// The executor's state for one kind of write to one relation.
class Statement {
 public:
  Statement(Relation relation, CmdType command, Triggers triggers, Snapshot snapshot);
  ~Statement();
  Statement(const Statement&) = delete;
  Statement& operator=(const Statement&) = delete;

  // A slot that is released with the statement.
  [[nodiscard]] TupleTableSlot* new_slot(TupleDesc layout, const TupleTableSlotOps* kind) const;
  [[nodiscard]] EState* state() const { return state_; }
  [[nodiscard]] ResultRelInfo* relation() const { return relation_; }

 private:
  EState* state_ = nullptr;
  ResultRelInfo* relation_ = nullptr;
};

// Rows go in and come out in the layout of the whole table. What comes out is the row as it was written, with its
// generated columns, or nothing if a trigger skipped it. It is valid until the next call.
class LeafWriter {
 public:
  LeafWriter(const LocalTable& table, const LocalTable::Leaf& leaf, CmdType command, Triggers triggers,
             Snapshot snapshot);
  ~LeafWriter();
  LeafWriter(const LeafWriter&) = delete;
  LeafWriter& operator=(const LeafWriter&) = delete;

  std::optional<rows::Row> insert(TupleTableSlot* row);
  std::optional<rows::Row> update(ItemPointerData tid, TupleTableSlot* row);
  void remove(ItemPointerData tid);
  // Inserted rows wait in a batch until this is called.
  void flush();
  [[nodiscard]] size_t waiting_bytes() const { return waiting_bytes_; }

  // Whether the row is within the partition's bounds.
  bool accepts(TupleTableSlot* row);
  // The row that stands in the way of inserting this one, under a unique or exclusion constraint.
  std::optional<ItemPointerData> find_conflict(TupleTableSlot* row);
  // Whether a change of these columns could make or end such a conflict.
  bool is_constrained(std::span<const int> positions);

 private:
  TupleTableSlot* load(TupleTableSlot* row) noexcept;
  void compute_generated() noexcept;
  rows::Row written();
  void open_constraints();

  const LocalTable::Leaf& leaf_;
  Statement statement_;
  EPQState recheck_{};
  TupleTableSlot* slot_;
  TupleTableSlot* other_;  // names the row to change
  TupleTableSlot* in_table_layout_ = nullptr;
  std::vector<TupleTableSlot*> batch_;
  size_t waiting_ = 0;
  size_t waiting_bytes_ = 0;
  bool constraints_are_open_ = false;
  List* constraint_indexes_ = NIL;  // the OIDs of those that are not deferrable
  List* deferrable_indexes_ = NIL;  // numbers among the relation's indexes
  Bitmapset* constrained_attributes_ = nullptr;
  bool every_column_is_constrained_ = false;
};

}  // namespace lu::write
