// Writes the statements for a table whose source does not run PostgreSQL's SQL. source/selection and source/texts turn
// to it for any TableDef that has one.
#pragma once

#include "source/selection.hpp"

namespace lu::source {

// What a statement in PostgreSQL's SQL calls the rows that it is given.
inline constexpr const char* given_rows = "lu rows";

// The rows of a selection that such a statement needs. It may be given more.
struct NeededRows {
  Names slices{"true"};              // conditions from Source::slice()
  int64 rows_per_slice = INT64_MAX;  // any that many
  int64 lowest_keys = INT64_MAX;     // only those with so many of the lowest keys in the link's columns
  bool are_only_counted = false;     // its one value is count(*)
};

class Dialect {
 public:
  virtual ~Dialect() = default;

  // `condition` is "true", "false" or one from Source::slice().
  [[nodiscard]] virtual Statement select_where(const Selection& selection, const std::string& condition) const = 0;
  // Has `statement` run here. It reads `given_rows`, which are filtered already, and have the map's columns.
  [[nodiscard]] virtual Statement select_over(Statement statement, const Selection& selection,
                                              const NeededRows& needed) const = 0;
  // Throws unless these conditions could filter the table's rows for the target.
  virtual void check_filters(const TableDef& from, const TableDef& target, const Names& filters) const = 0;
};

// The statement as it is, unless the selection's table has a dialect.
Statement in_dialect(Statement statement, const Selection& selection, const NeededRows& needed = {});

}  // namespace lu::source
