// The record of which columns each unit has copied, and from where.
//
// A sync only adds rows, and no index is unique, so syncs never wait for each other here. Rows may repeat.
#pragma once

#include "pg/base.hpp"

namespace lu::catalog {

struct CopiedColumn {
  Oid table = InvalidOid;
  std::string origin;  // the source's table or query, as SQL
  std::string column;
  std::string source_column;  // the same name, until the column is renamed here

  auto operator<=>(const CopiedColumn&) const = default;  // NOLINT(modernize-use-nullptr): clang-tidy 14 misreads <=>
};

struct CopiedColumns {
  std::set<CopiedColumn> all;
  bool is_committed = true;  // this transaction has written none of them
};

CopiedColumns read_copied_columns(const std::string& unit);
void add_copied_columns(const std::string& unit, std::span<const CopiedColumn> columns);

// An empty name is for a dropped column.
void rename_copied_column(std::span<const Oid> tables, const std::string& old_name, const std::string& new_name);
void forget_copied_tables(std::span<const Oid> tables);

}  // namespace lu::catalog
