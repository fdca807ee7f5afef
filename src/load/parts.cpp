#include "load/parts.hpp"

#include "catalog/tables.hpp"
#include "pg/user_sql.hpp"

namespace lu::load {
namespace {

void drop_other_leaves(const Request& request, TableDef& table) {
  const auto part = request.parts.find(table.oid);
  if (part == request.parts.end()) {
    return;
  }
  const auto is_below = [&](Oid member, const std::vector<Oid>& tops) {
    while (member != table.oid && !std::ranges::binary_search(tops, member)) {
      member = std::ranges::lower_bound(table.family, member, {}, &Relative::oid)->parents.front();
    }
    return member != table.oid;
  };
  for (const std::vector<Oid>* partitions : {&part->second.named, &part->second.excluded}) {
    for (const Oid partition : *partitions) {
      if (partition == table.oid || !std::ranges::binary_search(table.family, partition, {}, &Relative::oid)) {
        throw Error(sqlstate::wrong_state,
                    cat(catalog::table_label(partition), " is no longer a partition of table ", table.label))
            .with_hint("Choose the partitions again.");
      }
    }
  }
  std::erase_if(table.leaves, [&](Oid leaf) {
    return (!part->second.named.empty() && !is_below(leaf, part->second.named)) ||
           is_below(leaf, part->second.excluded);
  });
}

// Over the columns of the root. A default partition without siblings has no bounds.
Expr* in_any_partition(Relation root, const std::vector<Oid>& partitions) noexcept {
  List* bounds = NIL;
  for (const Oid oid : partitions) {
    Relation partition = relation_open(oid, AccessShareLock);
    bounds = lappend(
        bounds, make_ands_explicit(map_partition_varattnos(RelationGetPartitionQual(partition), 1, root, partition)));
    relation_close(partition, NoLock);
  }
  return list_length(bounds) == 1 ? static_cast<Expr*>(linitial(bounds)) : make_orclause(bounds);
}

// Like any partition constraint, it is never NULL.
Expr* bounds_of(const TableDef& table, const Part& part) {
  return pg::call([&]() noexcept {
    Relation root = relation_open(table.oid, AccessShareLock);
    List* conditions = part.named.empty() ? NIL : lappend(NIL, in_any_partition(root, part.named));
    if (!part.excluded.empty()) {
      conditions = lappend(conditions, make_notclause(in_any_partition(root, part.excluded)));
    }
    relation_close(root, NoLock);
    return make_ands_explicit(conditions);
  });
}

bool is_bytewise_equal(Oid collation) {
  return collation == InvalidOid || collation == DEFAULT_COLLATION_OID || collation == C_COLLATION_OID;
}

// A hash names the local table, another server may sort text differently, and it may lack what is not built in.
bool has_portable_key(Oid table) noexcept {
  Relation relation = relation_open(table, AccessShareLock);
  const PartitionKeyData* const key = RelationGetPartitionKey(relation);
  bool is_portable = key->strategy != PARTITION_STRATEGY_HASH && key->partexprs == NIL;
  for (int i = 0; i < key->partnatts; ++i) {
    is_portable = is_portable && key->parttypid[i] < FirstGenbkiObjectId &&
                  key->partopfamily[i] < FirstGenbkiObjectId &&
                  (key->strategy == PARTITION_STRATEGY_LIST ? is_bytewise_equal(key->partcollation[i])
                                                            : key->partcollation[i] == InvalidOid);
  }
  relation_close(relation, NoLock);
  return is_portable;
}

bool has_portable_keys(const std::vector<Oid>& partitions) {
  return std::ranges::all_of(partitions, [](Oid partition) {
    return std::ranges::all_of(pg::oids_in(pg::call(get_partition_ancestors, partition)),
                               [](Oid parent) { return pg::call(has_portable_key, parent); });
  });
}

bool arrives_as_it_is(const source::Selection& selection, const std::string& name) {
  const transform::ColumnMap& map = *selection.map;
  const auto item = std::ranges::find_if(map.items, [&](const auto& one) { return one.column->name == name; });
  if (item == map.items.end()) {
    throw Error(sqlstate::not_supported, cat("cannot choose among the partitions of table ", map.target->label,
                                             " without its column ", in_quotes(name)))
        .with_detail("The column is skipped, or the source lacks it.")
        .with_hint("Take the whole table.");
  }
  const Column& from = selection.source_column(item->column);
  const Oid type = item->column->base_type;
  const bool is_alike = from.base_type == type ? !item->converts || rows::is_integer(type)
                                               : rows::is_integer(from.base_type) && rows::is_integer(type);
  return is_alike && item->mask == nullptr && !item->is_amount && is_bytewise_equal(from.collation);
}

}  // namespace

std::vector<TableDef> read_chosen_tables(const Request& request) {
  std::vector<TableDef> tables = catalog::read_tables(request.tables);
  for (TableDef& table : tables) {
    drop_other_leaves(request, table);
  }
  return tables;
}

TableDef read_chosen_table(const Request& request, Oid table) {
  TableDef chosen = catalog::read_table(table);
  drop_other_leaves(request, chosen);
  return chosen;
}

Oid reported_table(const Request& request, Oid table) {
  const auto part = request.parts.find(table);
  return part != request.parts.end() && part->second.named.size() == 1 ? part->second.named.front() : table;
}

std::string bounds_sql(const TableDef& table, const Part& part) {
  Node* const bounds = reinterpret_cast<Node*>(bounds_of(table, part));
  pg::LocalSettings settings;
  settings.set("search_path", "pg_catalog, pg_temp");
  settings.set("standard_conforming_strings", "on");
  const pg::PortableValues portable;
  return pg::call([&]() noexcept {
    return deparse_expression(bounds, deparse_context_for(table.name.c_str(), table.oid), false, false);
  });
}

bool source_knows_bounds(const source::Source& source, const source::Selection& selection, const Part& part) {
  const TableDef& table = *selection.map->target;
  bool knows = source.can.exact_keys && has_portable_keys(part.named) && has_portable_keys(part.excluded);
  for (const std::string& column : pg::columns_read_by(table.oid, bounds_of(table, part))) {
    knows = arrives_as_it_is(selection, column) && knows;
  }
  return knows;
}

PartSieve::PartSieve(const TableDef& table, const Part& part)
    : bounds_(pg::call(ExecInitExpr, pg::call(expression_planner, bounds_of(table, part)), nullptr)),
      context_(pg::call([]() noexcept { return CreateStandaloneExprContext(); })) {
  context_->ecxt_scantuple =
      pg::call(MakeSingleTupleTableSlot, rows::layout_of(table.columns, table.width), &TTSOpsVirtual);
}

bool PartSieve::keeps(rows::Row row) {
  return pg::call([&]() noexcept {
    ResetExprContext(context_);
    rows::store_in_slot(row, context_->ecxt_scantuple);
    return ExecCheck(bounds_, context_);
  });
}

}  // namespace lu::load
