// Plans the scans of fdw_scan. One reads a whole table, or the rows where one column equals a key or one of a list. The
// key may come from another table of a join, which takes a round trip for each of that table's rows.
//
// These functions are called from C, and own nothing.
#include "source_mysql/fdw_scan.hpp"

namespace lu::source_mysql {
namespace {

constexpr Cost round_trip_cost = 100;
constexpr Cost sent_row_cost = 0.05;
constexpr Cost skipped_row_cost = 0.01;
constexpr double rows_per_key = 3;
constexpr double least_table_rows = 1000;

get_relation_info_hook_type earlier_hook = nullptr;

Oid role_of(const RelOptInfo* relation) { return relation->userid == InvalidOid ? GetUserId() : relation->userid; }

const ScannedTable& table_of(const RelOptInfo* relation) {
  return *static_cast<const ScannedTable*>(relation->fdw_private);
}

struct KeyCondition {
  Oid column = 0;  // its number; zero for any other kind of condition
  Expr* keys = nullptr;
  double count = 1;
  bool is_indexed = false;
};

const Var* as_column_of(const RelOptInfo* relation, void* value) {
  const auto* const column =
      static_cast<Var*>(IsA(value, RelabelType) ? static_cast<void*>(static_cast<RelabelType*>(value)->arg) : value);
  return IsA(column, Var) && static_cast<Index>(column->varno) == relation->relid && column->varattno > 0 ? column
                                                                                                          : nullptr;
}

// Equalities that never hold for values which MySQL tells apart.
bool is_plain_equality(Oid operation, Oid collation) {
  static constexpr std::array<Oid, 16> functions{
      F_INT2EQ,  F_INT4EQ, F_INT8EQ,  F_INT24EQ,    F_INT42EQ, F_INT28EQ,      F_INT82EQ,        F_INT48EQ,
      F_INT84EQ, F_TEXTEQ, F_BYTEAEQ, F_NUMERIC_EQ, F_DATE_EQ, F_TIMESTAMP_EQ, F_TIMESTAMPTZ_EQ, F_UUID_EQ};
  return std::ranges::count(functions, get_opcode(operation)) > 0 &&
         (collation == InvalidOid || get_collation_isdeterministic(collation));
}

KeyCondition key_condition(PlannerInfo* root, const RelOptInfo* relation, const RestrictInfo* condition) {
  Expr* const clause = condition->clause;
  const auto* const one = IsA(clause, OpExpr) ? reinterpret_cast<OpExpr*>(clause) : nullptr;
  const auto* const any = IsA(clause, ScalarArrayOpExpr) ? reinterpret_cast<ScalarArrayOpExpr*>(clause) : nullptr;
  if (!(one != nullptr && is_plain_equality(one->opno, one->inputcollid)) &&
      !(any != nullptr && any->useOr && is_plain_equality(any->opno, any->inputcollid))) {
    return {};
  }
  const List* const sides = one != nullptr ? one->args : any->args;
  for (int side = 0; side < (one != nullptr ? 2 : 1); ++side) {
    const Var* const column = as_column_of(relation, list_nth(sides, side));
    auto* const keys = static_cast<Node*>(list_nth(sides, 1 - side));
    const Column* const there =
        column == nullptr
            ? nullptr
            : table_of(relation).from->find(get_attname(table_of(relation).declared.oid, column->varattno, false));
    if (there != nullptr && !bms_is_member(static_cast<int>(relation->relid), pull_varnos(root, keys)) &&
        !contain_volatile_functions(keys) && !contain_subplans(keys)) {
      const Const* const list = any != nullptr && IsA(keys, Const) ? reinterpret_cast<Const*>(keys) : nullptr;
      const ArrayType* const array =
          list == nullptr || list->constisnull ? nullptr : DatumGetArrayTypeP(list->constvalue);
      const int count = array == nullptr ? 1 : ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array));
      return {static_cast<Oid>(column->varattno), reinterpret_cast<Expr*>(keys), static_cast<double>(count),
              there->indexed};
    }
  }
  return {};
}

KeyCondition best_condition(PlannerInfo* root, const RelOptInfo* relation, const List* conditions) {
  KeyCondition best;
  for (int i = 0; i < list_length(conditions); ++i) {
    const KeyCondition found = key_condition(root, relation, list_nth_node(RestrictInfo, conditions, i));
    if (found.column != 0 &&
        (best.column == 0 || std::pair(!found.is_indexed, found.count) < std::pair(!best.is_indexed, best.count))) {
      best = found;
    }
  }
  return best;
}

List* used_columns(RelOptInfo* relation, const List* conditions) {
  Bitmapset* used = nullptr;
  pull_varattnos(reinterpret_cast<Node*>(relation->reltarget->exprs), relation->relid, &used);
  for (int i = 0; i < list_length(conditions); ++i) {
    pull_varattnos(static_cast<Node*>(list_nth(conditions, i)), relation->relid, &used);
  }
  const auto is_used = [&](int number) { return bms_is_member(number - FirstLowInvalidHeapAttributeNumber, used); };
  List* numbers = NIL;
  for (const Column& column : table_of(relation).declared.columns) {
    if (is_used(0) || is_used(column.position + 1)) {
      numbers = lappend_oid(numbers, column.position + 1);
    }
  }
  return numbers;
}

Plan* plan_scan(PlannerInfo* root, RelOptInfo* relation, CustomPath* path, List* results, List* conditions,
                List* /*children*/) {
  const ParamPathInfo* const joined = path->path.param_info;
  const KeyCondition key =
      best_condition(root, relation, joined == nullptr ? relation->baserestrictinfo : joined->ppi_clauses);
  CustomScan* const scan = makeNode(CustomScan);
  scan->methods = &scan_methods;
  scan->scan.scanrelid = relation->relid;
  scan->scan.plan.targetlist = results;
  scan->scan.plan.qual = extract_actual_clauses(conditions, false);
  scan->custom_exprs = key.column == 0 ? NIL : lappend(NIL, copyObjectImpl(key.keys));
  List* const fields =
      lappend_oid(lappend_oid(lappend_oid(NIL, table_of(relation).declared.oid), role_of(relation)), key.column);
  scan->custom_private = list_concat(fields, used_columns(relation, scan->scan.plan.qual));
  return &scan->scan.plan;
}

double rows_read(const RelOptInfo* relation, const KeyCondition& key) {
  return key.column == 0 ? relation->tuples : std::min(relation->tuples, key.count * rows_per_key);
}

void add_scan_path(RelOptInfo* relation, const KeyCondition& key, ParamPathInfo* joined) {
  static const CustomPathMethods methods{scan_methods.CustomName, plan_scan, nullptr};
  CustomPath* const path = makeNode(CustomPath);
  path->methods = &methods;
  path->path.pathtype = T_CustomScan;
  path->path.parent = relation;
  path->path.pathtarget = relation->reltarget;
  path->path.param_info = joined;
  path->path.rows = clamp_row_est(std::min(relation->rows, rows_read(relation, key)));
  path->path.startup_cost = path->path.total_cost = round_trip_cost + (rows_read(relation, key) * sent_row_cost) +
                                                    (key.is_indexed ? 0 : relation->tuples * skipped_row_cost);
  add_path(relation, &path->path);
}

void add_join_path(PlannerInfo* root, RelOptInfo* relation, RestrictInfo* condition) {
  Relids others =
      bms_del_member(bms_union(condition->clause_relids, relation->lateral_relids), static_cast<int>(relation->relid));
  if (bms_is_empty(others) || !join_clause_is_movable_to(condition, relation)) {
    return;
  }
  ParamPathInfo* const joined = get_baserel_parampathinfo(root, relation, others);
  if (const KeyCondition key = best_condition(root, relation, joined->ppi_clauses); key.is_indexed) {
    add_scan_path(relation, key, joined);
  }
}

bool is_this_column(PlannerInfo* /*root*/, RelOptInfo* relation, EquivalenceClass* /*equals*/,
                    EquivalenceMember* member, void* number) {
  const Var* const column = as_column_of(relation, member->em_expr);
  return column != nullptr && column->varattno == *static_cast<int*>(number);
}

void add_scan_paths(PlannerInfo* root, RelOptInfo* relation, Oid /*table*/) {
  add_scan_path(relation, best_condition(root, relation, relation->baserestrictinfo),
                get_baserel_parampathinfo(root, relation, relation->lateral_relids));
  List* conditions = list_copy(relation->joininfo);
  for (int number = 1; relation->has_eclass_joins && number <= relation->max_attr; ++number) {
    conditions = list_concat(conditions, generate_implied_equalities_for_column(root, relation, is_this_column, &number,
                                                                                relation->lateral_referencers));
  }
  for (int i = 0; i < list_length(conditions); ++i) {
    add_join_path(root, relation, list_nth_node(RestrictInfo, conditions, i));
  }
}

void estimate_scan(PlannerInfo* root, RelOptInfo* relation, Oid table) {
  enter_scan([&] {
    relation->fdw_private = const_cast<ScannedTable*>(&ForeignScans::current().table(table, role_of(relation)));
  });
  relation->tuples = std::max(least_table_rows, table_of(relation).from->estimated_rows);
  set_baserel_size_estimates(root, relation);
  relation->rows = clamp_row_est(
      std::min(relation->rows, rows_read(relation, best_condition(root, relation, relation->baserestrictinfo))));
}

bool asks_for_scans(const PlannerInfo* root) {
  while (root->parent_root != nullptr) {
    root = root->parent_root;
  }
  const List* const named = root->parse->cteList;
  return named != NIL && strcmp(list_nth_node(CommonTableExpr, named, 0)->ctename, "lu scans") == 0;
}

void take_from_wrapper(PlannerInfo* root, Oid table, bool is_parent, RelOptInfo* relation) {
  if (earlier_hook != nullptr) {
    earlier_hook(root, table, is_parent, relation);
  }
  bool is_ours = false;
  if (ForeignScans::is_active() && relation->fdwroutine != nullptr && asks_for_scans(root)) {
    enter_scan([&] { is_ours = source::is_mysql_fdw(relation->serverid); });
  }
  if (is_ours) {
    relation->fdwroutine = makeNode(FdwRoutine);
    relation->fdwroutine->GetForeignRelSize = estimate_scan;
    relation->fdwroutine->GetForeignPaths = add_scan_paths;
  }
}

}  // namespace

void offer_scans_to_planner() {
  if (static bool is_offered = false; !std::exchange(is_offered, true)) {
    earlier_hook = std::exchange(get_relation_info_hook, take_from_wrapper);
  }
}

}  // namespace lu::source_mysql
