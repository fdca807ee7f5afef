#include "write/local_table.hpp"

namespace lu::write {

LocalTable::LocalTable(const TableDef& table) : table_(table), relation_(pg::call(table_open, table.oid, NoLock)) {
  if (table.leaves.size() > UINT16_MAX) {
    throw Error(sqlstate::limit_exceeded, cat("table ", table.label, " has over ", UINT16_MAX, " partitions"))
        .with_hint("Leave the table out of the unit.");
  }
  leaves_.reserve(table.leaves.size());
  for (const Oid leaf : table.leaves) {
    leaves_.push_back(open_leaf(leaf));
  }
}

LocalTable::Leaf LocalTable::open_leaf(Oid oid) const {
  Leaf leaf;
  leaf.relation = pg::call(table_open, oid, NoLock);
  if (leaf.relation->rd_rel->relkind != RELKIND_RELATION) {
    throw Error(sqlstate::wrong_object_type, cat(in_quotes(RelationGetRelationName(leaf.relation)),
                                                 ", which holds rows of ", table_.label, ", is not an ordinary table"))
        .with_hint("Detach it, or leave the table out of the unit.");
  }
  if (oid != table_.oid) {
    leaf.from_leaf = pg::call(pg::compat::attribute_map, RelationGetDescr(leaf.relation), layout());
    leaf.to_leaf = pg::call(pg::compat::attribute_map, layout(), RelationGetDescr(leaf.relation));
  }
  const List* const indexes = pg::call(RelationGetIndexList, leaf.relation);
  for (int i = 0; i < list_length(indexes); ++i) {
    leaf.indexes.push_back(pg::call(index_open, list_nth_oid(indexes, i), AccessShareLock));
  }
  return leaf;
}

void LocalTable::tolerate(const Tolerated& tolerated) {
  for (const UnvalidatedCheck& check : table_.unvalidated_checks) {
    const auto leaf = std::ranges::lower_bound(table_.leaves, check.table);
    if (leaf != table_.leaves.end() && *leaf == check.table && tolerated.has(check)) {
      leaves_[leaf - table_.leaves.begin()].tolerated.push_back(&check);
    }
  }
}

LocalTable::~LocalTable() {
  pg::release([&]() noexcept {
    for (const Leaf& leaf : leaves_) {
      for (Relation index : leaf.indexes) {
        index_close(index, NoLock);
      }
      table_close(leaf.relation, NoLock);
    }
    table_close(relation_, NoLock);
  });
}

}  // namespace lu::write
