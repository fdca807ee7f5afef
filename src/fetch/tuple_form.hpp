#pragma once

#include "pg/base.hpp"

namespace lu::fetch {

// What another process needs in order to make a table's heap tuples of a statement's rows, without opening the table.
struct TupleForm {
  std::string label;
  int width = 0;                // of the tuple descriptor
  std::vector<Column> columns;  // one for each field. All others are NULL.
};

}  // namespace lu::fetch
