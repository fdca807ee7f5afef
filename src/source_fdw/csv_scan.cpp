#include "source_fdw/csv_scan.hpp"

#include "source_fdw/csv_file.hpp"

namespace lu::source_fdw {
namespace {

constexpr const char* scan_name = "lu_population CSV";

bool replaces_scans = false;
ExecutorStart_hook_type next_start_hook = nullptr;

struct CsvScanState {
  CustomScanState node;
  CsvFile* file;
};
static_assert(std::is_trivially_destructible_v<CsvFile>, "an error only deletes its memory context");

CsvFile*& file_of(void* state) { return static_cast<CsvScanState*>(state)->file; }

void begin_scan(CustomScanState* state, EState* /*executor*/, int /*flags*/) {
  pg::entry([&] {
    List* const options = castNode(CustomScan, state->ss.ps.plan)->custom_private;
    file_of(state) = new (pg::call(palloc, sizeof(CsvFile))) CsvFile(state->ss.ss_currentRelation, options);
    file_of(state)->open();
  });
}

TupleTableSlot* next_row(ScanState* state) {
  TupleTableSlot* const row = ExecClearTuple(state->ss_ScanTupleSlot);
  ErrorContextCallback whereabouts{error_context_stack, CsvFile::describe_error, file_of(state)};
  error_context_stack = &whereabouts;
  pg::entry([&] {
    const pg::UseMemory use(state->ps.ps_ExprContext->ecxt_per_tuple_memory);
    file_of(state)->read_row(state->ps.ps_ExprContext, row);
  });
  error_context_stack = whereabouts.previous;
  row->tts_tableOid = state->ss_currentRelation->rd_id;
  return row;
}

TupleTableSlot* run_scan(CustomScanState* state) {
  return ExecScan(&state->ss, next_row, [](ScanState*, TupleTableSlot*) { return true; });
}

void end_scan(CustomScanState* state) {
  pg::entry([&] { file_of(state)->close(); });
}

void restart_scan(CustomScanState* state) {
  pg::entry([&] {
    file_of(state)->close();
    file_of(state)->open();
  });
  ExecScanReScan(&state->ss);
}

Node* make_scan_state(CustomScan* /*plan*/) {
  static constexpr CustomExecMethods methods = [] {
    CustomExecMethods made{};
    made.CustomName = scan_name;
    made.BeginCustomScan = begin_scan;
    made.ExecCustomScan = run_scan;
    made.EndCustomScan = end_scan;
    made.ReScanCustomScan = restart_scan;
    return made;
  }();
  auto* const state = static_cast<CustomScanState*>(palloc0(sizeof(CsvScanState)));
  NodeSetTag(state, T_CustomScanState);
  state->methods = &methods;
  return reinterpret_cast<Node*>(state);
}

// `files` has the places of the CSV tables in the range table.
Plan* with_csv_scans(Plan* plan, const Bitmapset* files) noexcept;

void replace_in_list(List* plans, const Bitmapset* files) noexcept {
  for (int i = 0; i < list_length(plans); ++i) {
    lfirst(list_nth_cell(plans, i)) = with_csv_scans(static_cast<Plan*>(list_nth(plans, i)), files);
  }
}

Plan* with_csv_scans(Plan* plan, const Bitmapset* files) noexcept {
  static constexpr CustomScanMethods methods{scan_name, make_scan_state};
  if (plan == nullptr) {
    return nullptr;
  }
  check_stack_depth();
  plan->lefttree = with_csv_scans(plan->lefttree, files);
  plan->righttree = with_csv_scans(plan->righttree, files);
  if (IsA(plan, Append)) {
    replace_in_list(castNode(Append, plan)->appendplans, files);
  } else if (IsA(plan, MergeAppend)) {
    replace_in_list(castNode(MergeAppend, plan)->mergeplans, files);
  } else if (IsA(plan, CustomScan)) {
    replace_in_list(castNode(CustomScan, plan)->custom_plans, files);
  } else if (IsA(plan, SubqueryScan)) {
    castNode(SubqueryScan, plan)->subplan = with_csv_scans(castNode(SubqueryScan, plan)->subplan, files);
  } else if (IsA(plan, ForeignScan) && bms_is_member(castNode(ForeignScan, plan)->scan.scanrelid, files)) {
    CustomScan* const scan = makeNode(CustomScan);
    scan->scan = castNode(ForeignScan, plan)->scan;
    NodeSetTag(scan, T_CustomScan);
    scan->custom_relids = bms_make_singleton(scan->scan.scanrelid);
    scan->custom_private = castNode(ForeignScan, plan)->fdw_private;
    scan->methods = &methods;
    return &scan->scan.plan;
  }
  return plan;
}

void replace_scans(QueryDesc* query) {
  Bitmapset* files = nullptr;
  for (int i = 0; i < list_length(query->plannedstmt->rtable); ++i) {
    const auto* const entry = static_cast<RangeTblEntry*>(list_nth(query->plannedstmt->rtable, i));
    if (entry->rtekind == RTE_RELATION && entry->relkind == RELKIND_FOREIGN_TABLE && is_csv_table(entry->relid)) {
      files = pg::call(bms_add_member, files, i + 1);
    }
  }
  if (files != nullptr) {
    pg::call([&]() noexcept {
      auto* const copy = static_cast<PlannedStmt*>(copyObjectImpl(query->plannedstmt));
      copy->planTree = with_csv_scans(copy->planTree, files);
      replace_in_list(copy->subplans, files);
      copy->parallelModeNeeded = false;  // a parallel worker would not know the scan
      query->plannedstmt = copy;
    });
  }
}

void start_executor(QueryDesc* query, int flags) {
  if (replaces_scans && (flags & EXEC_FLAG_EXPLAIN_ONLY) == 0) {
    pg::entry([&] { replace_scans(query); });
  }
  (next_start_hook != nullptr ? next_start_hook : standard_ExecutorStart)(query, flags);
}

}  // namespace

// The hook stays once it is set, since another library's may have been chained to it.
CsvScans::CsvScans() : is_on_(replaces_scans, true) {
  static bool is_hooked = false;
  if (!std::exchange(is_hooked, true)) {
    next_start_hook = std::exchange(ExecutorStart_hook, start_executor);
  }
}

}  // namespace lu::source_fdw
