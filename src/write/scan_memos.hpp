// Indexes in memory, for columns that one call searches again and again and that the table has no index for. Without
// them, each step along a chain of rows would read the whole table.
//
// They hold the places of the rows that one snapshot sees, so only readers with that snapshot may share them. Together
// they take at most maintenance_work_mem; a table that is too large for that goes on being scanned.
#pragma once

#include "rows/key_type.hpp"

namespace lu::write {

// For some columns of one leaf.
class ScanMemo {
 public:
  using Entry = std::pair<uint32, uint64>;  // the hash of a row's key, and its place

  static uint32 hash_of(std::span<const rows::KeyType> types, rows::Key key);

  [[nodiscard]] bool is_built() const { return is_built_; }
  // Some may only share the hash.
  [[nodiscard]] std::span<const Entry> rows_with(uint32 hash) const;

  // What searches have cost so far.
  uint32 searches = 0;
  uint64 rows_read_in_vain = 0;

 private:
  friend class ScanMemos;

  std::vector<Entry> entries_;
  bool is_built_ = false;
  bool is_too_large_ = false;
};

class ScanMemos {
 public:
  using Add = std::function<void(uint32 hash, rows::Place place)>;

  ScanMemo& of(Relation leaf, const Columns& columns);
  // Once the searches have cost a few times as much as that. `scan` has to add every row of the leaf that has a key.
  void build_if_due(ScanMemo& memo, Relation leaf, const std::function<void(const Add&)>& scan);

 private:
  std::map<std::vector<Oid>, ScanMemo> memos_;
  size_t entries_ = 0;
};

}  // namespace lu::write
