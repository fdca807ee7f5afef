// The privilege checks that SQL would make. Reading and writing below the SQL level bypasses them.
#pragma once

#include "pg/base.hpp"

namespace lu::write {

// What the current role is acting as, which decides what an error advises.
enum class Acting : bool { as_unit_owner, as_loader };

class Rights {
 public:
  explicit Rights(const TableDef& table, Acting acting = Acting::as_unit_owner) : table_(table), acting_(acting) {}

  // On the whole table.
  [[nodiscard]] bool has(AclMode privilege) const;
  void require(AclMode privilege) const;
  // INSERT or UPDATE on the columns that are written.
  void require(AclMode privilege, std::span<const int> positions);
  // On some column, before it is known which are written.
  void require_any_column(AclMode privilege) const;
  void require_no_row_security() const;

  // Every row and column.
  [[nodiscard]] bool may_read() const { return may_select() && !has_row_security(); }
  void require_read() const;

 private:
  [[nodiscard]] bool may_select() const;
  [[nodiscard]] bool has_row_security() const;
  [[nodiscard]] Error denied(AclMode privilege) const;

  const TableDef& table_;
  Acting acting_;
  AclMode on_whole_table_ = 0;  // those that have been found so far
};

}  // namespace lu::write
