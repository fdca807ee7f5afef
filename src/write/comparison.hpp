// Counts how a table differs from the rows that it should hold, where a target would write them.
//
// Its examples are of rows that are stored here, or that have passed through a ColumnMap, so none has a raw value of a
// masked column.
#pragma once

#include "rows/row.hpp"

namespace lu::write {

struct Comparison {
  [[nodiscard]] bool is_equal() const {
    return source_has_table && has_all_columns && missing == 0 && extra == 0 && different == 0;
  }
  [[nodiscard]] int64 local_rows() const { return source_rows - missing + extra; }

  Oid table = InvalidOid;  // none for a table that only the source has, whose name is the one example
  int64 source_rows = 0;
  int64 missing = 0;
  int64 extra = 0;
  int64 different = 0;
  Names examples = {};
  bool source_has_table = true;
  bool has_all_columns = true;  // of the source's table
  bool is_certain = true;
};

enum class Difference : std::uint8_t { missing, extra, different };

class DifferenceCounter {
 public:
  // `key` may be empty.
  DifferenceCounter(const TableDef& table, Columns key);

  // A row without a key is shown by its values at `positions`.
  void add(Difference difference, rows::Row row, std::span<const int> positions);
  void add_local(Difference difference, rows::Row row) { add(difference, row, written_); }
  [[nodiscard]] Comparison result(int64 source_rows) const;

 private:
  struct Found {
    int64 rows = 0;
    std::set<std::pair<size_t, std::string>> examples;  // the shortest first, which puts numbers in order
  };

  [[nodiscard]] std::string example_of(rows::Row row, std::span<const int> positions) const;

  const TableDef& table_;
  Columns key_;
  std::vector<int> written_;    // the positions of the columns that are not generated
  std::array<Found, 3> found_;  // by Difference
};

}  // namespace lu::write
