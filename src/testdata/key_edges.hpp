// Decides which columns of a unit's tables take their values from which others when keys are translated.
//
// Every foreign key of the store or of the environment counts, every declared key, and every link of the unit.
#pragma once

#include "target_remote/database.hpp"

namespace lu::testdata {

// From the rows of one table to those of another that have the same values. The columns are of Database::tables.
struct KeyEdge {
  size_t from;
  size_t to;
  Columns from_columns;
  Columns to_columns;
  bool is_reference;  // the first row holds the key of the second. Otherwise it only brings that row along.
};

class KeyEdges : NonCopyable {
 public:
  explicit KeyEdges(const target_remote::Database& database);

  // Whether the column holds the key of another row, or a part of it.
  [[nodiscard]] bool follows(size_t table, const Column& column) const;
  // The columns whose values other rows hold.
  [[nodiscard]] const Columns& referenced_columns(size_t table) const { return referenced_[table]; }
  // The tables that the values of these columns come from, in any number of steps.
  [[nodiscard]] std::set<size_t> tables_behind(size_t table, const Columns& columns) const;

  std::vector<KeyEdge> all;

 private:
  void add(KeyEdge edge);
  void add_link(const unit::Link& own);

  const target_remote::Database& database_;
  write::HolderColumns filtered_columns_;
  std::set<std::pair<size_t, int>> following_;  // tables and positions
  std::vector<Columns> referenced_;             // by table
};

inline bool has_position(const Columns& columns, int position) {
  return std::ranges::count(columns, position, &Column::position) > 0;
}

}  // namespace lu::testdata
