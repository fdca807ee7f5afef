// Writing rows below SQL, at the level where logical replication applies them.
#pragma once

#include "rows/staged_table.hpp"
#include "write/local_table.hpp"

namespace lu::write {

struct LateLeaf;

// In triggers.cpp.

enum class Triggers : std::uint8_t {
  none,         // for a write that is always rolled back
  constraints,  // only the checks of deferrable unique and exclusion constraints
  replica,      // only ENABLE ALWAYS and ENABLE REPLICA ones
  all,
};

// Edits the relation's own copy of its triggers, and removes the copy if none is left for `command`.
void choose_triggers(ResultRelInfo* relation, CmdType command, Triggers wanted);

// Whether that might leave any for an INSERT.
bool may_fire_on_insert(Relation relation, Triggers wanted);

// Collects the AFTER triggers of the writes that follow. One that is not fired ends with the subtransaction.
void begin_after_triggers();
void fire_after_triggers();

// In deferrable.cpp.

// A row that is committed, or this transaction's, and that index number `index` of the table does not allow beside
// `row`. It waits for nobody: the constraint's own check meets what other transactions have yet to commit.
// Needs pg::call, and for a unique index BuildSpeculativeIndexInfo.
std::optional<ItemPointerData> find_deferred_conflict(ResultRelInfo* table, int index, TupleTableSlot* row,
                                                      EState* state) noexcept;

// In leaf_writer.cpp.

// The executor's state for one kind of write to one relation.
class Statement : NonCopyable {
 public:
  Statement(Relation relation, CmdType command, Triggers triggers, Snapshot snapshot);
  // For rows of a leaf, which need not satisfy the checks that it tolerates.
  Statement(const LocalTable::Leaf& leaf, CmdType command, Triggers triggers, Snapshot snapshot);
  ~Statement();

  // A slot that is released with the statement.
  [[nodiscard]] TupleTableSlot* new_slot(TupleDesc layout, const TupleTableSlotOps* kind) const;
  [[nodiscard]] EState* state() const { return state_; }
  [[nodiscard]] ResultRelInfo* relation() const { return relation_; }
  // The relation as ExecConstraints has to see it.
  [[nodiscard]] ResultRelInfo* checked() const { return checked_ == nullptr ? relation_ : checked_; }

 private:
  EState* state_ = nullptr;
  ResultRelInfo* relation_ = nullptr;
  ResultRelInfo* checked_ = nullptr;
};

// Rows go in and come out in the layout of the whole table. What comes out is the row as it was written, with its
// generated columns, or nothing if a trigger skipped it. It is valid until the next call.
class LeafWriter : NonCopyable {
 public:
  LeafWriter(const LocalTable& table, const LocalTable::Leaf& leaf, CmdType command, Triggers triggers,
             Snapshot snapshot);
  ~LeafWriter();

  std::optional<rows::Row> insert(TupleTableSlot* row);
  std::optional<rows::Row> update(ItemPointerData tid, TupleTableSlot* row);
  void remove(ItemPointerData tid);
  // From now on, inserts leave out its indexes and tell it their rows. No trigger may fire.
  void leave_entries_to(LateLeaf& late);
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
  LateLeaf* late_ = nullptr;
  bool makes_entries_ = true;
  size_t waiting_ = 0;
  size_t waiting_bytes_ = 0;
  bool constraints_are_open_ = false;
  List* constraint_indexes_ = NIL;  // the OIDs of those that are not deferrable
  List* deferrable_indexes_ = NIL;  // numbers among the relation's indexes
  Bitmapset* constrained_attributes_ = nullptr;
  bool every_column_is_constrained_ = false;
};

// In table_writer.cpp.

// One INSERT, UPDATE or DELETE on a table, with its statement triggers and its partitions. It checks no privileges and
// no foreign keys.
class TableWriter : NonCopyable {
 public:
  // `late` is null, or has one for each leaf.
  TableWriter(const LocalTable& table, CmdType command, Triggers triggers, Snapshot snapshot, LateLeaf* late = nullptr);
  ~TableWriter();

  // The row as the leaf writers take it. Valid until the next call.
  TupleTableSlot* slot_of(rows::Row row) { return rows::store_in_slot(row, slot_); }
  // The leaf that a new row belongs in.
  uint16 route(TupleTableSlot* row);
  LeafWriter& leaf(uint16 leaf);
  std::optional<rows::Row> insert(uint16 leaf, TupleTableSlot* row);
  void finish();

 private:
  void flush();

  const LocalTable& table_;
  CmdType command_;
  Triggers triggers_;
  LateLeaf* late_;
  Statement statement_;
  TupleTableSlot* slot_;
  std::vector<std::unique_ptr<LeafWriter>> leaves_;
  size_t waiting_bytes_ = 0;
  ModifyTableState* router_state_ = nullptr;
  PartitionTupleRouting* router_ = nullptr;
};

}  // namespace lu::write
