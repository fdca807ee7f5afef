// The SQL by which two PostgreSQL servers hash the same rows alike, and so prove them equal without sending them.
//
// Two values get the same hash only by chance unless they are stored alike. The types' own hash functions follow `=`,
// which holds 1.0 and 1.00 equal, and that of int8 folds its halves together. So only those that take every byte are
// used, and any other value is hashed in the form in which it would travel. Servers may hash equal rows differently,
// for example with another byte order. That proves nothing, and the rows are then read.
#pragma once

#include "source/selection.hpp"

namespace lu::source {

// Whether the target would hold each value as the source has it, and a second read gives the same rows.
bool can_hash(const Selection& selection);

// What the rows of one range add up to, in any order.
struct RangeSum {
  uint32 range = 0;
  int64 rows = 0;
  int64 sum = 0;

  bool operator==(const RangeSum&) const = default;
};

// Its SQL names the table as the selection's filters do.
class RowHash {
 public:
  // `key` may be empty. With `recodes`, the two databases have different encodings.
  RowHash(const Selection& selection, const Columns& key, bool recodes);

  // A row's range, as a number below `count`. Rows that share a range at one depth seldom do at the next.
  [[nodiscard]] std::string range_sql(uint32 count, int depth) const;
  // One bytea for sums_in(). `rows` begins with FROM. An empty `range` stands for one that holds all rows.
  [[nodiscard]] std::string sums_sql(const std::string& rows, const std::string& range) const;

 private:
  using Items = std::vector<const transform::ColumnMap::Item*>;

  [[nodiscard]] std::string hash_sql(const Items& items, int purpose) const;

  const Selection& selection_;
  bool recodes_;
  Items items_;
  Items key_;
  int32 seed_ = 0;  // new for each comparison, so that no pair of rows is confused twice
};

// By rising range, without the empty ones.
std::vector<RangeSum> sums_in(std::string_view bytes);

// The condition that a row's `range` is one of these, which rise and are below `count`.
std::string in_ranges_sql(const std::string& range, uint32 count, std::span<const uint32> ranges);

}  // namespace lu::source
