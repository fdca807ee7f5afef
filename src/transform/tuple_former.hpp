// Applies a ColumnMap in a worker and makes heap tuples, so that the one writer only has to store them.
//
// That is done only where the result cannot depend on the process: no conversion, domain or mask may be involved.
#pragma once

#include "transform/column_map.hpp"

namespace lu::transform {

// What a worker needs in order to make the tuples, without opening the table.
struct TupleForm {
  std::string label;
  int width = 0;
  std::vector<Column> columns;  // one for each field. All others are NULL.
  Names key{};                  // for errors
};

// It has no columns if a worker cannot do it. `sees_user_types` says that a worker has the same enums.
TupleForm tuple_form(const ColumnMap& map, bool sees_user_types);

class TupleFormer {
 public:
  explicit TupleFormer(const TupleForm& form);

  // A row whose one field is the tuple, with no zero byte after it. Valid until the next call.
  rows::Fields form(rows::Fields row);

 private:
  TableDef table_;
  ColumnMap map_;
  RowMapper mapper_;
  TupleDesc layout_;
  pg::Memory row_memory_;
  rows::Field tuple_;
};

}  // namespace lu::transform
