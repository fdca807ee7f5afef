// What one call knows about the rows of one table: what was fetched, what is stored here, and which belong together.
#pragma once

#include "rows/key_set.hpp"
#include "rows/row_store.hpp"

namespace lu::rows {

// A way in which rows arrive: a population, or a read that the sync makes by itself.
struct Supplier {
  std::string label;
  Mode mode = Mode::upsert;
  bool owned = false;
  bool fetches = true;  // false for a population that does not run, whose stored rows stand in for fetched ones
  int order = 0;
  int rank = 0;                // where versions of a row differ, the higher rank wins
  int origin = 0;              // equal for suppliers that read the same table or query of the same source
  std::vector<int> positions;  // of the columns that it writes

  [[nodiscard]] bool adds_rows() const { return mode == Mode::upsert || mode == Mode::insert; }
};

// One row, on either side or on both.
struct Entry {
  uint32 first_version = absent;
  Place place;
  bool has_key : 1 = false;
  bool locally_owned : 1 = false;  // the local row is reached from one of the call's instances
  bool kept : 1 = false;           // never deleted for being absent from the source
  bool read_again : 1 = false;     // asked for by key
  bool evicted : 1 = false;        // goes because it blocks a unique value
  bool will_write : 1 = false;
};

// What the versions of a row, in their order, add up to.
struct Verdict {
  bool fetched = false;
  bool supplied = false;  // the instance has or needs the row
  bool owned = false;
  bool removed = false;  // by a delete-mode population
};

// A fetched row that is put together from its versions. Only the given and the generated columns mean anything.
class MergedRow : public RowBuffer {
 public:
  using RowBuffer::RowBuffer;

  std::span<const int> given;  // the positions that are to be written; none for a row that stays as it is

 private:
  friend class StagedTable;
  std::vector<int> positions_;
};

class StagedTable {
 public:
  static constexpr int64 every_order = INT64_MAX;

  // Rows are matched by `key`. Without one, or where a part of it is NULL, they are a multiset.
  StagedTable(const TableDef& table, TupleDesc layout, const Columns& key, std::span<const Supplier> suppliers,
              RowStore& store);

  // `statement` tells the reads apart: two that return equal rows with no key have returned the same rows.
  // Returns the entry, and whether the row is news.
  std::pair<uint32, bool> add_fetched(size_t supplier, uint64 statement, const MappedRow& row);
  // For a table that was made without suppliers. A row replaces the present one if either is owned, and is otherwise
  // only added where it is missing. Of rows with one key the first counts, and `entity` tells keyless rows apart as
  // `statement` does.
  uint32 add_wanted(const MappedRow& row, uint32 entity, bool is_owned);
  uint32 add_local(Place place, Row row);
  // Lets a local row stand in for what a population that does not run would have supplied.
  uint32 add_stored(size_t supplier, Place place, Row row);
  // Makes one entry of a fetched and a local row without a key that are equal.
  void join(uint32 fetched, uint32 local);
  // Forgets the versions of one supplier for which `unwanted` holds. Returns whether there were any.
  bool drop_versions(size_t supplier, const std::function<bool(Row)>& unwanted);

  [[nodiscard]] uint32 find_local(Place place, Row row);
  // Whether the call brings a row without a key that equals this one, from the same origin.
  [[nodiscard]] bool has_fetched_twin(size_t supplier, Row row);
  [[nodiscard]] bool has_version(uint32 entry, const std::function<bool(const Supplier&)>& matches) const;
  // These count only the suppliers below `below_order`.
  Verdict judge(uint32 entry, int64 below_order = every_order);
  // The row that the last judge() took all values from, if there is one. Valid until another is merged or added.
  std::optional<HeapTupleData> only_winner();
  // Values may live in the current memory context, and are valid until another row is merged or added.
  Verdict merge(uint32 entry, MergedRow& merged, int64 below_order = every_order);

  [[nodiscard]] uint32 size() const { return keys_.size(); }
  Entry& operator[](uint32 entry) { return entries_[entry]; }
  [[nodiscard]] const KeySet& keys() const { return keys_; }
  [[nodiscard]] const Columns& key_columns() const { return key_columns_; }
  [[nodiscard]] bool has_keyless_rows() const { return !twins_by_hash_.empty(); }  // fetched ones
  [[nodiscard]] const TableDef& table() const { return table_; }
  [[nodiscard]] TupleDesc layout() const { return layout_; }
  [[nodiscard]] int width() const { return layout_->natts; }

 private:
  struct Version {
    RowAddress row;
    uint32 next;  // of the same entry, by rising rank
    uint32 supplier;
  };
  // Equal rows without a key.
  struct Twins {
    RowAddress row = 0;
    int origin = 0;
    std::vector<uint32> entries;
    std::vector<std::pair<uint64, uint32>> count_by_statement;
  };

  uint32 entry_for(Key key);
  Twins* find_twins(const HeapTupleData& tuple, uint32 hash, int origin);
  uint32 twin_for(const HeapTupleData& tuple, int origin, uint64 statement);
  bool is_stored_as(RowAddress address, const HeapTupleData& tuple);
  [[nodiscard]] const Version* version_of(uint32 entry, size_t supplier) const;
  void link_version(uint32 entry, size_t supplier, RowAddress row);
  [[nodiscard]] bool is_echo(uint32 entry, const Supplier& supplier) const;
  void overlay(const Version& version, MergedRow& merged);

  const TableDef& table_;
  TupleDesc layout_;
  Columns key_columns_;
  std::span<const Supplier> suppliers_;
  std::vector<Supplier> own_suppliers_;  // those that add_wanted() has made
  RowStore& store_;
  KeyReader key_reader_;
  KeySet keys_;  // a key's number is its entry's
  std::vector<Entry> entries_;
  std::vector<Version> versions_;
  std::unordered_multimap<uint32, Twins> twins_by_hash_;
  std::unordered_map<uint64, uint32> keyless_by_place_;
  std::vector<const Version*> winners_;  // of the last judge()
};

}  // namespace lu::rows
