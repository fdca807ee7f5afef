// Decides whether a key holds other values equal than a column's own type and collation do.
//
// A foreign key compares as the referenced column does, and a unique index by its operator class and collation. Where
// that differs, the engine is given a stand-in for the column, so whatever compares by a column compares as the key.
#pragma once

#include "pg/base.hpp"

namespace lu::catalog {

// The stand-in for a column whose values are compared as `type` under `collation`, if it needs one.
std::optional<Column> recast(const Column& column, Oid type, Oid collation);

}  // namespace lu::catalog
