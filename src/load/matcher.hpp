// Pairs the source's rows of one table with the local ones, and tells how they differ. It writes nothing.
//
// Memory stays bounded however large the table is, apart from one bit for each local row that has been paired.
#pragma once

#include "load/leaf_keys.hpp"
#include "load/place_set.hpp"
#include "load/row_follower.hpp"
#include "write/row_reader.hpp"

namespace lu::load {

// The rows are valid during the call.
class Differences {
 public:
  virtual ~Differences() = default;
  virtual void add_missing(rows::Row wanted) = 0;
  virtual void add_different(rows::Place place, rows::Row wanted) = 0;
};

// It lives in the memory context that is current when it is made.
class RowMatcher : NonCopyable {
 public:
  // Of the plan it uses the selection, and the keys that choose_merge_keys() has set. Unless `among` is null,
  // it has the local rows of the part that is read.
  RowMatcher(const write::LocalTable& table, const TablePlan& table_plan, Snapshot snapshot, const PlaceSet* among,
             int64 chunk_rows, Differences& differences);

  void add(const rows::MappedRow& row);
  // Takes a tuple that a TupleFormer has made if a local row is stored as these very bytes, and returns that row.
  std::optional<rows::Row> try_add_tuple(std::string_view tuple);
  // Only then have all differences been told.
  void finish();
  // After finish(): the local rows that no row of the source was paired with. Unless `among` is null, only those in it.
  void for_each_unpaired(const PlaceSet* among, const write::RowReader::Visitor& visit);

 private:
  bool has_key(rows::Row row) { return key_reader_.read(row) != nullptr; }
  void scan_present(const write::RowReader::Visitor& visit, const write::RowReader::Choice& is_chosen);
  void add_to_chunk(const rows::MappedRow& row);
  void lead_follower_to(rows::Row row);
  bool pair_by_key(rows::Place place);
  void match_chunk(rows::StagedTable& chunk);
  void compare_chunk();
  void compare_by_leaf_keys();
  void compare_keyless_rows();
  void add_unpaired_keyless_rows(const PlaceSet* among, write::ValueMatcher& matcher);
  [[nodiscard]] Error repeated_key(const Columns& key, rows::Row row) const;

  const write::LocalTable& table_;
  const TablePlan& plan_;
  Snapshot snapshot_;
  const PlaceSet* among_;
  int64 chunk_rows_;
  Differences& differences_;
  rows::Supplier supplier_;
  rows::KeyReader key_reader_;
  rows::MergedRow merged_;
  PlaceSet paired_;
  std::optional<RowFollower> follower_;
  // A unique key of a partitioned table holds all its partition columns, so a local row with the same key lies where
  // the source's row would go.
  LeafFinder leaves_;
  pg::Memory chunk_memory_;
  std::optional<rows::RowStore> store_;
  std::optional<rows::StagedTable> chunk_;
  std::optional<LeafKeyMatcher> by_leaf_key_;
  write::ValueMatcher keyless_;
};

}  // namespace lu::load
