#include "plan/joins.hpp"

namespace lu::plan {

void Joins::add(const Link& link) {
  for (size_t i = 0; i < std::min(link.columns.size(), link.parent_columns.size()); ++i) {
    add({link.target, link.columns[i]}, {link.parent, link.parent_columns[i]});
  }
}

void Joins::add(const TableColumn& one, const TableColumn& other) {
  neighbours_[one].insert(other);
  neighbours_[other].insert(one);
}

std::vector<TableColumn> Joins::joined_to(const std::vector<TableColumn>& columns) const {
  std::vector<TableColumn> found;
  std::set<TableColumn> seen;
  const auto add_new = [&](const auto& candidates) {
    std::ranges::copy_if(candidates, std::back_inserter(found),
                         [&](const TableColumn& column) { return seen.insert(column).second; });
  };
  add_new(columns);
  for (size_t next = 0; next < found.size();) {
    if (const auto known = neighbours_.find(found[next++]); known != neighbours_.end()) {
      add_new(known->second);
    }
  }
  return found;
}

}  // namespace lu::plan
