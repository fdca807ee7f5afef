// The checks that SQL would make. Reading and writing below the SQL level bypasses them.
#pragma once

#include "pg/base.hpp"

extern "C" {
#include "nodes/parsenodes.h"
}

namespace lu::write {

// Whether the current role may see every row and column.
bool may_read(const TableDef& table);
void check_may_read(const TableDef& table);
void check_may_delete(const TableDef& table);

// INSERT or UPDATE on the columns that are written.
class WriteRights {
 public:
  WriteRights(const TableDef& table, AclMode privilege);

  void check(std::span<const int> positions) const;

 private:
  const TableDef& table_;
  AclMode privilege_;
  bool on_whole_table_;
};

}  // namespace lu::write
