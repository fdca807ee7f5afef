// Pairs an unchanged row with its local copy without looking for it.
//
// A copy has long runs of rows in the source's physical order, so the local row is most often the one after the last
// that was paired. The follower only ever pairs equal rows, so a wrong guess costs time and changes no result.
#pragma once

#include "load/place_set.hpp"
#include "write/local_table.hpp"

namespace lu::load {

// It holds no buffer between two calls. It starts at the table's first row.
class RowFollower {
 public:
  // It compares the columns at `positions`. It adds to `paired`, and passes over the rows that are in there.
  RowFollower(const write::LocalTable& table, std::vector<int> positions, Snapshot snapshot, PlaceSet& paired);

  // For a heap tuple, which need not be aligned. Returns the local row, which is valid until the next call.
  std::optional<rows::Row> pair(std::string_view tuple);
  // A row whose tuple found no pair comes here next.
  bool pair(rows::Row wanted);

  // Whether it is worth finding the local row for the one that has just failed. That is ever rarer while none succeeds.
  [[nodiscard]] bool needs_lead() const;
  void go_on_after(rows::Place place);

 private:
  template <typename Equals>
  HeapTuple pair_next(Equals equals);
  void read_ahead();
  rows::Row row_of(HeapTuple tuple);

  const write::LocalTable& table_;
  std::vector<int> positions_;
  Snapshot snapshot_;
  PlaceSet& paired_;
  pg::Memory memory_;
  rows::RowBuffer row_;
  rows::Place unread_;            // where the rows after `ahead_` start, unless the leaf has none
  std::vector<HeapTuple> ahead_;  // in physical order
  size_t next_ = 0;
  uint64 misses_ = 0;  // in a row
  uint64 misses_since_lead_ = 0;
};

}  // namespace lu::load
