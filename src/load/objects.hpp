// Decides which large objects a load copies, and which earlier copies it removes.
//
// It copies those that the copied columns name. A load that leaves nothing out copies all the others too, since a
// number of any type may name one.
#pragma once

#include "load/load.hpp"
#include "pool/source_objects.hpp"
#include "rows/spool.hpp"

namespace lu::load {

class LoadObjects {
 public:
  // Before any table is cleared.
  explicit LoadObjects(const Plan& plan);

  [[nodiscard]] bool watches(size_t table) const { return !columns_[table].empty(); }
  void note(size_t table, rows::Row row);
  // Once all rows are written, and while the source's snapshot lasts.
  void copy(pool::SourceObjects source);

  int64 unreadable = 0;  // of the source's objects, and left behind

 private:
  void remove_old_copies(rows::ObjectSource& source);
  void want(Oid object, Oid table);

  const Plan& plan_;
  bool lists_objects_;
  std::vector<Columns> columns_;       // by table
  std::optional<rows::Spool> wanted_;  // in the order of the objects, each first with the tables that name it
  std::vector<Oid> named_before_;
};

}  // namespace lu::load
