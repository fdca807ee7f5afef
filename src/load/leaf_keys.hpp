// Matches the rows of a merge by keys that a staged table cannot use: those that only partitions have, and those in
// which a NULL is a value like any other.
//
// The rows of both sides are sorted by the hash of their partition and key, so memory stays bounded.
#pragma once

#include "load/leaf_finder.hpp"
#include "load/load.hpp"
#include "write/diff.hpp"

namespace lu::load {

// Sets `key` or else `leaf_keys`, from the columns that the source supplies.
void choose_merge_keys(const TableDef& table, const std::function<bool(const std::string&)>& is_supplied,
                       TablePlan& table_plan);

class LeafKeyMatcher {
 public:
  // `present` is null for a row that is new.
  using Visitor = std::function<void(rows::Row wanted, const rows::Row* present, rows::Place place)>;
  using Refusal = std::function<Error(const Columns& key, rows::Row repeated)>;

  LeafKeyMatcher(const write::LocalTable& table, const std::vector<LeafKey>& keys);

  [[nodiscard]] Columns key_of(uint16 leaf) const;
  [[nodiscard]] bool has_key(uint16 leaf, rows::Row row) const;
  // These leave out a row that has no key or no partition, and return false for it.
  bool add_wanted(rows::Row row);
  bool add_present(rows::Place place, rows::Row row) { return add(place, row); }
  void for_each_wanted(const Visitor& visit, const Refusal& refuse);

 private:
  bool add(rows::Place place, rows::Row row);
  [[nodiscard]] bool have_same_key(uint16 leaf, rows::Row a, rows::Row b) const;

  const std::vector<LeafKey>& keys_;               // by leaf
  std::vector<std::vector<rows::KeyType>> types_;  // likewise
  LeafFinder leaves_;
  write::RowPairer pairer_;  // numbers are places, of which a wanted row has only the leaf
};

}  // namespace lu::load
