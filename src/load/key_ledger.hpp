// Checks the foreign keys of a load when all its rows are written, in bounded memory and with no referential action.
#pragma once

#include "load/plan.hpp"
#include "load/spool.hpp"
#include "plan/integer_set.hpp"
#include "write/local_table.hpp"

namespace lu::load {

// A key is checked with one join where every row of its child table is in question. For the others, the values that
// rows came to need, or ceased to supply, are noted and looked up. An integer key between two tables of Method::bulk
// needs no join if the values that passed through prove it.
class KeyLedger {
 public:
  // Refuses a key that it cannot check.
  explicit KeyLedger(const Plan& plan);

  // Whether note_removed() has any use for the table's rows.
  [[nodiscard]] bool notes_removed(size_t table) const;
  // `other` is the same row before an update, and after it.
  void note_written(size_t table, const write::LocalTable& local, uint16 leaf, rows::Row row, const rows::Row* other);
  void note_removed(size_t table, const write::LocalTable& local, uint16 leaf, rows::Row row, const rows::Row* other);

  // How many leading columns note_bulk_row() reads.
  [[nodiscard]] int watched_width(size_t table) const;
  void note_bulk_row(size_t table, rows::Row row) {
    for (auto& [position, values] : watched_[table]) {
      if (!row.nulls[position]) {
        values.insert(DatumGetInt64(row.values[position]));
      }
    }
  }

  void check();

 private:
  struct Key {
    Oid constraint = InvalidOid;
    bool is_joined = false;
    const plan::IntegerSet* child_values = nullptr;
    const plan::IntegerSet* parent_values = nullptr;
    std::unique_ptr<Spool> needed;
    std::unique_ptr<Spool> removed;
  };

  void watch_integer_keys();
  void note(std::unique_ptr<Spool>& spool, const write::LocalTable& local, const Columns& columns, rows::Row row,
            const rows::Row* other);

  const Plan& plan_;
  pg::Memory memory_;
  ResourceOwner owner_ = CurrentResourceOwner;
  std::vector<Key> keys_;  // by reference
  size_t free_pages_ = (size_t{32} << 20U) / plan::IntegerSet::page_bytes;
  std::vector<std::map<int, plan::IntegerSet>> watched_;  // by table and position
  std::vector<Datum> values_ = std::vector<Datum>(INDEX_MAX_KEYS);
};

}  // namespace lu::load
