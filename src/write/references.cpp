#include "write/references.hpp"

#include "catalog/recast.hpp"

namespace lu::write {
namespace {

// For each table and each partition in one, the leaves that it stands for.
std::unordered_map<Oid, KeyEnd> ends_by_relation(std::span<const TableDef> tables) {
  std::unordered_map<Oid, KeyEnd> ends;
  for (size_t number = 0; number < tables.size(); ++number) {
    const TableDef& table = tables[number];
    const auto is_leaf = [](const Relative& member) { return member.kind != RELKIND_PARTITIONED_TABLE; };
    // A load may take only some partitions.
    const bool is_whole =
        !table.partitioned || std::ranges::count_if(table.family, is_leaf) == std::ssize(table.leaves);
    ends[table.oid] = {number, {}, std::vector<bool>(table.leaves.size(), true), is_whole};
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

// Where the parent's collation is not at hand, the child's values are only told apart, to be looked up in the parent.
Columns Reference::compared_columns(const TableDef& table, bool is_parent, StandIns& stand_ins) const {
  if (!is_parent && child.holds_declared_key) {
    return child.columns;
  }
  Columns columns = table.find_all(is_parent ? key.parent_columns : key.child_columns);
  for (size_t part = 0; part < columns.size(); ++part) {
    const ForeignKey::Comparison& comparison = key.comparisons.at(part);
    const Oid collation = is_parent || comparison.collation_sql.empty() ? InvalidOid
                          : parent.table == outside                     ? C_COLLATION_OID
                                                                        : parent.columns[part]->collation;
    if (std::optional<Column> stand_in =
            catalog::recast(*columns[part], is_parent ? comparison.parent_type : comparison.child_type, collation)) {
      columns[part] = stand_ins.emplace_back(std::make_shared<const Column>(std::move(*stand_in))).get();
    }
  }
  return columns;
}

References::References(std::span<const TableDef> tables) : leaving(tables.size()), arriving(tables.size()) {
  const std::unordered_map<Oid, KeyEnd> ends = ends_by_relation(tables);
  const auto place = [&](Reference& reference, bool is_parent) {
    if (const auto found = ends.find(is_parent ? reference.key.parent : reference.key.child); found != ends.end()) {
      KeyEnd& end = (is_parent ? reference.parent : reference.child) = found->second;
      end.columns = reference.compared_columns(tables[end.table], is_parent, stand_ins_);
      (is_parent ? arriving : leaving)[end.table].push_back(all.size() - 1);
    }
  };
  std::map<std::pair<std::string_view, Oid>, const ForeignKey*> keys;  // once each, by name
  for (const TableDef& table : tables) {
    for (const ForeignKey& key : table.foreign_keys) {
      keys.try_emplace({key.name, key.child}, &key);
    }
  }
  for (const auto& [name, key] : keys) {
    if (key->enforced) {
      all.push_back({*key, {}, {}});
      place(all.back(), true);
      place(all.back(), false);
    }
  }
}

std::vector<std::vector<size_t>> References::parents() const {
  std::vector<std::vector<size_t>> tables(leaving.size());
  for (const Reference& key : all) {
    if (key.child.table != outside && key.parent.table != outside) {
      tables[key.child.table].push_back(key.parent.table);
    }
  }
  return tables;
}

}  // namespace lu::write
