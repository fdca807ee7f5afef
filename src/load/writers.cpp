// Decides which bulk tables parallel workers write, and says why the caller writes each of the others.
#include "load/phases.hpp"

#include "pg/parallel_safety.hpp"
#include "pool/parallel_workers.hpp"
#include "pool/source_objects.hpp"
#include "write/local_table.hpp"

namespace lu::load {
namespace {

constexpr int64 max_rows_of_small_table = 1000;
constexpr int64 toast_bytes_per_row = 256;

List* checks_and_generated(Relation leaf) noexcept {
  List* expressions = NIL;
  TupleDesc layout = RelationGetDescr(leaf);
  for (int i = 0; layout->constr != nullptr && i < layout->constr->num_check; ++i) {
    expressions = lappend(expressions, stringToNode(layout->constr->check[i].ccbin));
  }
  for (int position = 0; position < layout->natts; ++position) {
    if (TupleDescAttr(layout, position)->attgenerated != '\0') {
      expressions = lappend(expressions, build_column_default(leaf, position + 1));
    }
  }
  return expressions;
}

bool is_routed_safely(const Relative& member) {
  if (member.kind != RELKIND_PARTITIONED_TABLE) {
    return true;
  }
  Relation table = pg::call(table_open, member.oid, AccessShareLock);
  const PartitionKeyData* const key = pg::call(RelationGetPartitionKey, table);
  const bool is_safe = pg::is_parallel_safe_expression(reinterpret_cast<Node*>(key->partexprs)) &&
                       std::all_of(key->partsupfunc, key->partsupfunc + key->partnatts, [](const FmgrInfo& function) {
                         return pg::is_parallel_safe_function(function.fn_oid);
                       });
  pg::call(table_close, table, NoLock);
  return is_safe;
}

// Which casts a conversion takes is known only once it meets the values' parts.
bool has_unsafe_casts() {
  return !pg::query(R"(
      SELECT true FROM pg_catalog.pg_cast c JOIN pg_catalog.pg_proc p ON p.oid OPERATOR(pg_catalog.=) c.castfunc
      WHERE c.oid OPERATOR(pg_catalog.>=) '16384' AND p.proparallel OPERATOR(pg_catalog.<>) 's' LIMIT 1)")
              .empty();
}

bool is_filled_safely(const write::LocalTable& local, const transform::ColumnMap& map) {
  const auto is_safe_column = [&](const Column& column) {
    return pg::is_parallel_safe_type(column.type) &&
           (std::ranges::binary_search(map.positions, column.position) ||
            pg::is_parallel_safe_expression(pg::call(build_column_default, local.relation(), column.position + 1)));
  };
  const auto is_safe_leaf = [](const write::LocalTable::Leaf& leaf) {
    return pg::is_parallel_safe_expression(reinterpret_cast<Node*>(pg::call(checks_and_generated, leaf.relation)));
  };
  return std::ranges::all_of(local.table().columns, is_safe_column) &&
         std::ranges::all_of(local.leaves(), is_safe_leaf) &&
         std::ranges::all_of(local.table().family, is_routed_safely) && is_mapped_safely(map);
}

const char* obstacle_in_table(const Plan& plan, const TableDef& table, const TablePlan& table_plan) {
  if (is_small(plan, table_plan)) {
    return "it has few rows";
  }
  if (table_plan.waits_for_parents) {
    return "a check, default or fill may read other tables";
  }
  if (table_plan.selection.from->dialect != nullptr && !table_plan.selection.filters.empty()) {
    return "its filter runs here, and not on the source";
  }
  if (table_plan.needs_sieve) {
    return "the source also sends the rows of other partitions";
  }
  if (!pool::copied_object_columns(plan.source->can, *table_plan.selection.map).empty()) {
    return "it may name large objects";
  }
  const pg::ScratchMemory memory;
  const write::LocalTable local(table);
  for (const write::LocalTable::Leaf& leaf : local.leaves()) {
    if (RelationUsesLocalBuffers(leaf.relation)) {
      return "it is temporary";
    }
    if (RelationIsLogicallyLogged(leaf.relation)) {
      return "wal_level is logical, and whole pages are not decoded";
    }
  }
  return is_filled_safely(local, *table_plan.selection.map) ? "" : "it needs a function that is not PARALLEL SAFE";
}

}  // namespace

const char* obstacle_in_load(const Plan& plan) {
  if (plan.request.workers == 0) {
    return "workers is 0";
  }
  if (!plan.source->can.is_parallel_safe || !plan.source->open(plan.access, "")->can_share()) {
    return "a parallel worker cannot read this source";
  }
  return pool::available_parallel_workers() == 0 ? "no parallel worker is free" : "";
}

bool is_mapped_safely(const transform::ColumnMap& map) {
  const auto has_safe_mask = [](const transform::ColumnMap::Item& item) {
    return item.mask == nullptr || transform::is_parallel_safe(*item.mask, *item.column);
  };
  return std::ranges::all_of(map.items, has_safe_mask) &&
         (std::ranges::none_of(map.items, &transform::ColumnMap::Item::converts) || !has_unsafe_casts());
}

std::optional<int64> weighted_rows(const TablePlan& table_plan) {
  std::optional<int64> rows = table_plan.estimated_rows;
  if (rows && *rows > 0) {
    for (const Relative& member : table_plan.selection.from->family) {
      *rows += member.toast_blocks * BLCKSZ / toast_bytes_per_row;
    }
  }
  return rows;
}

bool is_small(const Plan& plan, const TablePlan& table_plan) {
  return plan.source->can.pipelines && table_plan.slices.size() == 1 &&
         weighted_rows(table_plan).value_or(INT64_MAX) <= max_rows_of_small_table;
}

void sort_largest_first(const Plan& plan, std::vector<size_t>& tables) {
  std::ranges::stable_sort(tables, std::ranges::greater(), [&](size_t table) {
    const TablePlan& table_plan = plan.table_plans[table];
    const int64 toast_bytes =
        (weighted_rows(table_plan).value_or(0) - table_plan.estimated_rows.value_or(0)) * toast_bytes_per_row;
    return std::tuple(!is_small(plan, table_plan), !table_plan.estimated_rows, table_plan.estimated_bytes + toast_bytes,
                      table_plan.estimated_rows);
  });
}

void choose_writers(Plan& plan) {
  const char* of_load = nullptr;
  for (size_t table = 0; table < plan.tables.size(); ++table) {
    TablePlan& table_plan = plan.table_plans[table];
    if (table_plan.is_parallel()) {
      table_plan.reason = obstacle_in_table(plan, plan.tables[table], table_plan);
    }
    if (table_plan.is_parallel()) {
      table_plan.reason = of_load = of_load == nullptr ? obstacle_in_load(plan) : of_load;
    }
  }
}

}  // namespace lu::load
