// Which columns hold the same keys, because foreign keys, declared keys or a unit's links join them.
#pragma once

#include "plan/definition.hpp"

namespace lu::plan {

struct TableColumn {
  Oid table = 0;
  std::string name;

  auto operator<=>(const TableColumn&) const = default;  // NOLINT(modernize-use-nullptr): clang-tidy 14 misreads <=>
};

// A composite key joins its columns pairwise, and an array counts as its elements. A polymorphic column joins the keys
// of all its parents.
class Joins {
 public:
  void add(const Link& link);
  void add(const TableColumn& one, const TableColumn& other);

  // The columns that these lead to in any number of steps, in either direction. They come first themselves.
  [[nodiscard]] std::vector<TableColumn> joined_to(const std::vector<TableColumn>& columns) const;

 private:
  std::map<TableColumn, std::set<TableColumn>> neighbours_;
};

}  // namespace lu::plan
