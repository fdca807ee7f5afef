#include "write/references.hpp"

extern "C" {
#include "catalog/partition.h"
}

namespace lu::write {
namespace {

// For each target and each partition in one, the leaves that it stands for.
std::unordered_map<Oid, KeyEnd> ends_by_table(std::span<const TableDef> targets) {
  std::unordered_map<Oid, KeyEnd> ends;
  for (size_t target = 0; target < targets.size(); ++target) {
    const TableDef& table = targets[target];
    ends[table.oid] = {target, {}, std::vector<bool>(table.leaves.size(), true), true};
    for (size_t leaf = 0; table.partitioned && leaf < table.leaves.size(); ++leaf) {
      const List* const lineage = pg::call(
          [&]() noexcept { return lappend_oid(get_partition_ancestors(table.leaves[leaf]), table.leaves[leaf]); });
      for (int i = 0; i < list_length(lineage); ++i) {
        KeyEnd& end = ends[list_nth_oid(lineage, i)];
        end.target = target;
        end.leaves.resize(table.leaves.size());
        end.leaves[leaf] = true;
      }
    }
  }
  return ends;
}

}  // namespace

References::References(std::span<const TableDef> targets, std::vector<ForeignKey> keys)
    : leaving(targets.size()), arriving(targets.size()) {
  const std::unordered_map<Oid, KeyEnd> ends = ends_by_table(targets);
  const auto place = [&](Oid table, const Names& columns, std::vector<std::vector<size_t>>& lists) {
    const auto found = ends.find(table);
    if (found == ends.end()) {
      return KeyEnd{};
    }
    KeyEnd end = found->second;
    end.columns = rows::find_columns(targets[end.target], columns);
    lists[end.target].push_back(all.size());
    return end;
  };
  for (ForeignKey& key : keys) {
    if (key.enforced) {
      KeyEnd child = place(key.child, key.child_columns, leaving);
      KeyEnd parent = place(key.parent, key.parent_columns, arriving);
      all.push_back({std::move(key), std::move(child), std::move(parent)});
    }
  }
}

}  // namespace lu::write
