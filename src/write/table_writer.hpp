#pragma once

#include "write/leaf_writer.hpp"

struct PartitionTupleRouting;

namespace lu::write {

// One INSERT, UPDATE or DELETE on a table, with its statement triggers and its partitions. It checks no privileges and
// no foreign keys.
class TableWriter {
 public:
  TableWriter(const LocalTable& table, CmdType command, Triggers triggers, Snapshot snapshot);
  ~TableWriter();
  TableWriter(const TableWriter&) = delete;
  TableWriter& operator=(const TableWriter&) = delete;

  // The row as the leaf writers take it. Valid until the next call.
  TupleTableSlot* slot_of(rows::Row row);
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
  Statement statement_;
  TupleTableSlot* slot_;
  std::vector<std::unique_ptr<LeafWriter>> leaves_;
  size_t waiting_bytes_ = 0;
  ModifyTableState* router_state_ = nullptr;
  PartitionTupleRouting* router_ = nullptr;
};

}  // namespace lu::write
