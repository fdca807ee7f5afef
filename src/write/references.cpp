#include "write/references.hpp"

namespace lu::write {
namespace {

// For each table and each partition in one, the leaves that it stands for.
std::unordered_map<Oid, KeyEnd> ends_by_relation(std::span<const TableDef> tables) {
  std::unordered_map<Oid, KeyEnd> ends;
  for (size_t number = 0; number < tables.size(); ++number) {
    const TableDef& table = tables[number];
    ends[table.oid] = {number, {}, std::vector<bool>(table.leaves.size(), true), true};
    for (size_t leaf = 0; leaf < table.leaves.size(); ++leaf) {
      for (Oid part = table.leaves[leaf]; part != table.oid;
           part = std::ranges::lower_bound(table.family, part, {}, &Relative::oid)->parents.front()) {
        KeyEnd& end = ends[part];
        end.table = number;
        end.leaves.resize(table.leaves.size());
        end.leaves[leaf] = true;
      }
    }
  }
  return ends;
}

}  // namespace

References::References(std::span<const TableDef> tables) : leaving(tables.size()), arriving(tables.size()) {
  const std::unordered_map<Oid, KeyEnd> ends = ends_by_relation(tables);
  const auto place = [&](Oid relation, const Names& columns, std::vector<std::vector<size_t>>& lists) {
    const auto found = ends.find(relation);
    if (found == ends.end()) {
      return KeyEnd{};
    }
    KeyEnd end = found->second;
    end.columns = tables[end.table].find_all(columns);
    lists[end.table].push_back(all.size());
    return end;
  };
  std::map<std::pair<std::string_view, Oid>, const ForeignKey*> keys;  // once each, by name
  for (const TableDef& table : tables) {
    for (const ForeignKey& key : table.foreign_keys) {
      keys.try_emplace({key.name, key.child}, &key);
    }
  }
  for (const auto& [name, key] : keys) {
    if (key->enforced) {
      KeyEnd child = place(key->child, key->child_columns, leaving);
      KeyEnd parent = place(key->parent, key->parent_columns, arriving);
      all.push_back({*key, std::move(child), std::move(parent)});
    }
  }
}

}  // namespace lu::write
