// Keeps track of the referenced rows without a key that tasks have put into an environment.
//
// Such a row is named by its values, so a new or dropped column gives it a name that the record lacks. The rows that a
// link finds together are therefore also noted as a group, named by the link's values and by how many they are. They
// are taken for the tasks' if that note is from a time when the table had other columns. A group that has gained or
// lost a row by other means than a task has another name.
#pragma once

#include "target_remote/database.hpp"

namespace lu::target_remote {

class RowGroups {
 public:
  explicit RowGroups(const Database& database);

  [[nodiscard]] bool concerns(size_t table) const { return !links_[table].empty(); }
  // Give it all rows of a group, or none.
  void add(size_t table, rows::Row row);

  // Notes the rows of the groups that are the tasks', under the names that they have now.
  void recognize(DeliveredRows& delivered) const;
  // Notes the groups that hold only the tasks' rows, and forgets those of `before` that are no more.
  void record(DeliveredRows& delivered, const RowGroups& before) const;

 private:
  using Links = std::array<RowName, 2>;  // as name_by_links() gives them

  // The group's name, and the one that holds only while the table has these columns.
  [[nodiscard]] std::array<RowName, 2> names_of_group(const Links& links) const;
  [[nodiscard]] std::vector<RowName> names() const;

  const Database& database_;
  std::vector<Columns> links_;  // by table: the columns by which its rows are referenced
  std::map<Links, std::vector<RowName>> rows_;
};

}  // namespace lu::target_remote
