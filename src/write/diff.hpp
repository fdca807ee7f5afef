// The one difference: decides which rows of a table are inserted, updated and deleted.
//
// It compares the wanted rows with the present ones, whatever target has them, and writes nothing. Stored images are
// compared, not values: json has no `=`, and 1.0 = 1.00. A present row goes only if the call's scope covers it.
#pragma once

#include "rows/spool.hpp"
#include "rows/staged_table.hpp"
#include "write/target.hpp"

namespace lu::write {

// The rows that a target has of one table. A row is valid until the next call.
class PresentRows {
 public:
  virtual ~PresentRows() = default;

  virtual rows::Row read(rows::Place place) = 0;
  // Whether the row is stored as these very bytes. If not, its values may still be the same.
  virtual bool is_stored_as(rows::Place /*place*/, const HeapTupleData& /*tuple*/) { return false; }
};

// Entries of one staged table. A target deletes first, then updates, and then inserts.
struct Changes {
  [[nodiscard]] bool empty() const { return inserts.empty() && updates.empty() && deletes.empty(); }
  [[nodiscard]] Counts counts(Oid table) const {
    return {table, fetched, std::ssize(inserts), std::ssize(updates), std::ssize(deletes), unchanged};
  }

  std::vector<uint32> inserts;
  std::vector<uint32> updates;
  std::vector<uint32> deletes;
  int64 fetched = 0;
  int64 unchanged = 0;
};

// The wanted rows must have been matched with the present ones, by key or by value.
Changes diff(rows::StagedTable& staged, PresentRows& present, int64 below_order = rows::StagedTable::every_order);

// Whether the present row goes, as the entry stands.
bool is_leaving(const rows::Entry& entry, const rows::Verdict& verdict);

// Makes `merged` the whole row as it will be written over `old`, and lists the positions that differ.
void merge_with_present(TupleDesc layout, rows::Row old, rows::MergedRow& merged, std::vector<int>& changed);

// Visits the rows that the call supplies or updates, as they will be once it has written them. New rows lack their
// defaults.
void for_each_final_row(rows::StagedTable& staged, PresentRows& present,
                        const std::function<void(rows::Row, const rows::Verdict&)>& visit);

bool same_value(TupleDesc layout, int position, rows::Row a, rows::Row b);
bool same_values(TupleDesc layout, std::span<const int> positions, rows::Row a, rows::Row b);
uint32 hash_values(TupleDesc layout, std::span<const int> positions, rows::Row row);
// Whether a row is stored as this tuple, which need not be aligned. If not, its values may still be the same.
bool same_bytes(const HeapTupleData& stored, std::string_view tuple);

// Pairs wanted rows with present ones that are alike, in bounded memory: it sorts both by a hash that such rows share.
// Each row comes with a number of the caller's.
class RowPairer {
 public:
  struct Numbered {
    rows::Row row;
    int64 number;
  };
  using Alike = std::function<bool(Numbered, Numbered)>;
  // `present` comes once each, with the values of the first row that is like it. `is_repeated` says that an earlier
  // wanted row was like this one.
  using Visitor = std::function<void(Numbered wanted, std::optional<Numbered> present, bool is_repeated)>;

  explicit RowPairer(TupleDesc layout);

  void add(uint64 hash, bool is_wanted, Numbered row) {
    rows_.add(static_cast<int64>(hash % (INT64_MAX / 2)) * 2 + static_cast<int64>(is_wanted), row.row, row.number);
  }
  [[nodiscard]] bool empty() const { return rows_.empty(); }
  void for_each_wanted(const Alike& are_alike, const Visitor& visit);

 private:
  TupleDesc layout_;
  rows::Spool rows_;  // rows with one hash come together, the present ones first
};

// Pairs the rows that have no key by their values, as multisets.
class ValueMatcher {
 public:
  using Visitor = std::function<void(rows::Row wanted, int64 wanted_number, std::optional<int64> present_number)>;

  ValueMatcher(TupleDesc layout, std::span<const int> positions)
      : layout_(layout), positions_(positions.begin(), positions.end()), pairer_(layout) {}

  void add_wanted(rows::Row row, int64 number) {
    pairer_.add(hash_values(layout_, positions_, row), true, {row, number});
  }
  void add_present(rows::Row row, int64 number) {
    pairer_.add(hash_values(layout_, positions_, row), false, {row, number});
  }
  [[nodiscard]] bool empty() const { return pairer_.empty(); }
  void for_each_wanted(const Visitor& visit);

 private:
  TupleDesc layout_;
  std::vector<int> positions_;
  RowPairer pairer_;
};

// Makes one entry of each wanted row without a key and an equal present row that has been staged.
void match_by_value(rows::StagedTable& staged, PresentRows& present);

}  // namespace lu::write
