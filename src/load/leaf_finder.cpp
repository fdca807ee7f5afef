#include "load/leaf_finder.hpp"

namespace lu::load {
namespace {

List* compile_partition_key(Oid table, Oid root_table) noexcept {
  Relation root = relation_open(root_table, NoLock);
  Relation relation = relation_open(table, NoLock);
  const PartitionKeyData* const key = RelationGetPartitionKey(relation);
  List* parts = NIL;
  for (int i = 0, expression = 0; i < key->partnatts; ++i) {
    parts = lappend(parts,
                    key->partattrs[i] == InvalidAttrNumber
                        ? copyObjectImpl(list_nth(key->partexprs, expression++))
                        : makeVar(1, key->partattrs[i], key->parttypid[i], key->parttypmod[i], key->parttypcoll[i], 0));
  }
  parts = map_partition_varattnos(parts, 1, root, relation);
  relation_close(relation, NoLock);
  relation_close(root, NoLock);
  return ExecInitExprList(parts, nullptr);
}

// Negative if no bounds admit the values, which leaves the default partition.
int search_bounds(const PartitionKeyData& key, PartitionBoundInfo bounds, Datum* values, bool* nulls) noexcept {
  bool is_equal = false;
  if (key.strategy == PARTITION_STRATEGY_HASH) {
    const uint64 hash = compute_partition_hash_value(key.partnatts, key.partsupfunc, key.partcollation, values, nulls);
    return bounds->indexes[hash % bounds->nindexes];
  }
  if (std::find(nulls, nulls + key.partnatts, true) != nulls + key.partnatts) {
    return bounds->null_index;  // only a list can have one
  }
  if (key.strategy == PARTITION_STRATEGY_LIST) {
    const int bound = partition_list_bsearch(key.partsupfunc, key.partcollation, bounds, values[0], &is_equal);
    return bound >= 0 && is_equal ? bounds->indexes[bound] : -1;
  }
  const int lower_bound =
      partition_range_datum_bsearch(key.partsupfunc, key.partcollation, bounds, key.partnatts, values, &is_equal);
  return bounds->indexes[lower_bound + 1];
}

// InvalidOid if the table has none for the context's row.
Oid partition_for_row(Oid table, const List* key, ExprContext* context) noexcept {
  std::array<Datum, PARTITION_MAX_KEYS> values{};
  std::array<bool, PARTITION_MAX_KEYS> nulls{};
  for (int i = 0; i < list_length(key); ++i) {
    values[i] = ExecEvalExpr(static_cast<ExprState*>(list_nth(key, i)), context, &nulls[i]);
  }
  Relation relation = relation_open(table, NoLock);
  const PartitionDescData* const partitions = RelationGetPartitionDesc(relation, false);
  Oid partition = InvalidOid;
  if (PartitionBoundInfo bounds = partitions->boundinfo; partitions->nparts > 0) {
    const int bounded = search_bounds(*RelationGetPartitionKey(relation), bounds, values.data(), nulls.data());
    const int number = bounded < 0 ? bounds->default_index : bounded;
    partition = number < 0 ? InvalidOid : partitions->oids[number];
  }
  relation_close(relation, NoLock);
  return partition;
}

}  // namespace

LeafFinder::LeafFinder(const TableDef& table)
    : table_(table), context_(pg::call([]() noexcept { return CreateStandaloneExprContext(); })) {
  context_->ecxt_scantuple =
      pg::call(MakeSingleTupleTableSlot, rows::layout_of(table.columns, table.width), &TTSOpsVirtual);
  for (const Relative& member : table.family) {
    if (member.kind == RELKIND_PARTITIONED_TABLE) {
      keys_.emplace(member.oid, pg::call(compile_partition_key, member.oid, table.oid));
    }
  }
}

std::optional<uint16> LeafFinder::find(rows::Row row) {
  if (!table_.partitioned) {
    return 0;
  }
  pg::call([&]() noexcept {
    ResetExprContext(context_);
    rows::store_in_slot(row, context_->ecxt_scantuple);
  });
  const pg::UseMemory use(context_->ecxt_per_tuple_memory);
  Oid table = table_.oid;
  for (auto key = keys_.find(table); key != keys_.end(); key = keys_.find(table)) {
    table = pg::call(partition_for_row, table, key->second, context_);
  }
  const auto leaf = std::ranges::lower_bound(table_.leaves, table);
  if (leaf == table_.leaves.end() || *leaf != table) {
    return std::nullopt;
  }
  return static_cast<uint16>(leaf - table_.leaves.begin());
}

}  // namespace lu::load
