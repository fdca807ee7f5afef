// Reads local rows below the SQL level, where no cached plan can go bad as a table grows.
#pragma once

#include "write/diff.hpp"
#include "write/local_table.hpp"
#include "write/scan_memos.hpp"

namespace lu::write {

// Another transaction has changed a row since the call looked. Its source snapshot may be newer than ours, so a sync
// starts again.
Error concurrent_change(const TableDef& table);

// It holds buffer pins, so it lives within one subtransaction. Rows come in the table's layout, whatever their
// partition's, and are valid until the next call.
class RowReader final : public PresentRows, NonCopyable {
 public:
  // What a visitor allocates in the current memory context is freed after each row.
  using Visitor = std::function<void(rows::Place place, rows::Row row, uint32 key)>;
  using Choice = std::function<bool(rows::Place place)>;

  // `memos` belong to the snapshot.
  RowReader(const LocalTable& table, Snapshot snapshot, ScanMemos* memos = nullptr);
  ~RowReader() override;

  std::optional<rows::Row> try_read(rows::Place place);
  rows::Row read(rows::Place place) override;
  bool is_stored_as(rows::Place place, const HeapTupleData& tuple) override;
  // Of the row that was read last.
  bool was_written_by_this_transaction(rows::Place place);
  // Of a row that was committed or is this transaction's: whether another has deleted it or changed its key.
  bool was_changed_by_another_transaction(rows::Place place);

  // Throws concurrent_change() if the row is not as the snapshot sees it.
  void lock(rows::Place place, LockTupleMode mode);
  // Returns false instead.
  bool lock_if_current(rows::Place place, LockTupleMode mode) { return try_lock(place, mode) == TM_Ok; }

  // Visits the rows whose `columns` equal one of `keys`, from number `from` on. Where an index makes that no slower, it
  // stops after `piece` keys. Returns the number at which to go on. The visitor may add to `keys`.
  uint32 scan(const Columns& columns, const rows::KeySet& keys, const Visitor& visit, uint32 from = 0,
              uint32 piece = UINT32_MAX);
  // The same for the keys with these numbers. Their types may differ from the columns', so some may have no equal.
  void scan_some(const Columns& columns, const rows::KeySet& keys, std::span<const uint32> numbers,
                 const Visitor& visit);
  // Visits the rows of one leaf that have one of the keys.
  void scan_in(uint16 leaf, const Columns& columns, const rows::KeySet& keys, const Visitor& visit);
  // A row that is not chosen is not taken apart.
  void scan_all(const Visitor& visit, const Choice& is_chosen = nullptr);
  // Whether scan() has an index for these columns in every leaf.
  [[nodiscard]] bool has_index(const Columns& columns) const;
  [[nodiscard]] bool has_index(uint16 leaf, const Columns& columns) const;

 private:
  struct Search;
  struct Path;

  TupleTableSlot* slot_for(uint16 leaf);
  TM_Result try_lock(rows::Place place, LockTupleMode mode);
  rows::Row row_in_slot(uint16 leaf);
  Path choose_path(uint16 leaf, const Columns& columns, const rows::KeySet& keys, uint32 count) const;
  void offer(uint16 leaf, const Visitor& visit, uint32 key);
  void scan_leaf(uint16 leaf, const Path& path, Search& search);
  void recall(uint16 leaf, const ScanMemo& memo, Search& search);
  void scan_heap(uint16 leaf, const Visitor& visit, const Choice& is_chosen = nullptr);
  void scan_index(uint16 leaf, const Path& path, Search& search);
  void probe(uint16 leaf, const Path& path, const rows::KeySet& keys, uint32 from, uint32 to, const Visitor& visit);

  const LocalTable& table_;
  Snapshot snapshot_;
  ScanMemos* memos_;
  pg::Memory memory_;
  pg::Memory row_memory_;
  std::vector<TupleTableSlot*> slots_;  // by leaf
  TupleTableSlot* converted_ = nullptr;
};

}  // namespace lu::write
