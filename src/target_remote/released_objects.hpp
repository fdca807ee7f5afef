// Decides which large objects leave an environment once a task has taken away rows that named them.
//
// An object goes only if a task copied it, and no column of any table there names it. That is decided while no other
// task writes to the database. If the role cannot read every table that could name one, they all stay.
#pragma once

#include "target_remote/database.hpp"

namespace lu::target_remote {

class ReleasedObjects {
 public:
  explicit ReleasedObjects(Database& database);

  [[nodiscard]] bool concerns(size_t table) const { return !columns_[table].empty(); }
  // For a row as it was before it went or changed.
  void note(size_t table, rows::Row row);
  [[nodiscard]] bool empty() const { return oids_.empty(); }
  void remove();

 private:
  Database& database_;
  std::vector<Columns> columns_;  // by table: those that can name an object there
  std::set<Oid> oids_;
};

}  // namespace lu::target_remote
