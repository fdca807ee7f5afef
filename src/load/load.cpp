// Fills whole tables from a source, all or nothing.
//
// The plan and the copy are one subtransaction, which starts again if the source's tables change under it. What no
// rollback takes back, which is moving the sequences, comes last.
#include "load/load.hpp"

#include "load/changed_rows.hpp"
#include "load/held_tables.hpp"
#include "load/load_target.hpp"
#include "load/objects.hpp"
#include "load/parallel_fill.hpp"
#include "load/parts.hpp"
#include "load/phases.hpp"
#include "pg/progress.hpp"
#include "pg/session.hpp"
#include "transform/changed_masks.hpp"

namespace lu::load {
namespace {

constexpr int64 min_rows_worth_hashing = 20'000;

std::vector<TableReport> report(const Plan& plan, const std::vector<int64>& rows, const LoadTarget* target,
                                const std::vector<write::Counts>& counts = {}) {
  if (!plan.remarks.empty() && !plan.request.is_round) {
    pg::report(NOTICE,
               Error(sqlstate::success, cat("the load leaves out part of server ", in_quotes(plan.source->server.name)))
                   .with_detail(join(plan.remarks, "\n")));
  }
  std::vector<size_t> order(plan.tables.size());
  std::iota(order.begin(), order.end(), size_t{0});
  std::ranges::sort(order, {}, [&](size_t table) {
    return std::tie(plan.table_plans[table].wave, plan.tables[table].schema, plan.tables[table].name);
  });
  std::vector<TableReport> reports;
  for (const size_t table : order) {
    const TablePlan& table_plan = plan.table_plans[table];
    reports.push_back({reported_table(plan.request, plan.tables[table].oid), table_plan.wave, table_plan.method,
                       static_cast<int>(table_plan.slices.size()), table_plan.estimated_rows, rows[table],
                       target == nullptr ? std::chrono::microseconds() : target->elapsed(table)});
    reports.back().reason = table_plan.reason;
    if (!counts.empty()) {
      reports.back().inserted = counts[table].inserted;
      reports.back().updated = counts[table].updated;
      reports.back().deleted = counts[table].deleted;
    }
  }
  return reports;
}

// A row that has not changed may name a large object that has. And hashes hold only until a trigger writes the table,
// which it can do to one that waits for its turn. A grant on columns does not cover the places of local rows.
void skip_equal_rows(Plan& plan, PlanReaders& reads, const LoadObjects& objects) {
  const bool fires_triggers = std::ranges::any_of(plan.table_plans, &TablePlan::fires_triggers);
  std::vector<size_t> tables;
  for (size_t table = 0; table < plan.tables.size(); ++table) {
    const TablePlan& table_plan = plan.table_plans[table];
    const bool may_change = fires_triggers && (table_plan.waits_for_parents || table_plan.fires_triggers);
    if (table_plan.deletes_by_difference() && table_plan.estimated_rows.value_or(0) >= min_rows_worth_hashing &&
        table_plan.changed == nullptr && !objects.watches(table) && !may_change && plan.tables[table].may_select) {
      tables.push_back(table);
    }
  }
  if (!tables.empty()) {
    narrow_reads(plan, reads, tables, pg::HeldSnapshot::latest().get(), Hashing::spares_time);
  }
}

// Only rows without a key are matched by their values.
void settle_changed_masks(const Plan& plan) {
  std::vector<Oid> tables;
  for (size_t table = 0; table < plan.tables.size(); ++table) {
    const TablePlan& table_plan = plan.table_plans[table];
    const bool is_renewed =
        table_plan.has_only_new_rows() ? !table_plan.is_part : table_plan.merges() && table_plan.takes_all_rows();
    if (!plan.tables[table].has_primary_key && is_renewed) {
      tables.push_back(plan.tables[table].oid);
    }
  }
  transform::forget_changed_masks(tables);
}

// Last, because no rollback takes it back. The source's are read after its rows, so they are past every one of those.
void advance_sequences(const Plan& plan, const LoadTarget& target) {
  follow_sequences(plan);
  target.advance_sequences();
}

std::vector<TableReport> with_plan(const Request& request,
                                   const std::function<std::vector<TableReport>(Plan&)>& attempt) {
  std::vector<TableReport> reports;
  try {
    pg::with_retries({Retry::stale_source}, [&](Retry) {
      const pg::ScratchMemory memory(CurTransactionContext);
      Plan plan(request);
      if (!request.tables.empty() || !request.schemas.empty() || request.wants_all_objects) {
        reports = attempt(plan);
      }
      return pg::Outcome::keep;
    });
  } catch (Error& error) {
    if (error.retry == Retry::concurrent_change) {  // the load's locks keep all other transactions out
      error.message = cat("could not load due to a ", error.message);
      error.hint = "Check what its triggers do.";
    }
    throw;
  }
  return reports;
}

}  // namespace

std::vector<TableReport> explain(const Request& request, const std::function<void(const Plan&)>& inspect) {
  return with_plan(request, [&](Plan& plan) {
    choose_methods(plan);
    plan_reads(plan);
    choose_writers(plan);
    if (inspect) {
      inspect(plan);
    }
    return report(plan, std::vector<int64>(plan.tables.size()), nullptr);
  });
}

std::vector<TableReport> load(const Request& request) {
  const pg::UnreadCatalogChanges new_files;
  return with_plan(request, [](Plan& plan) {
    const pg::progress::Call progress(pg::progress::Command::load, plan.source->server.oid, plan.source->server.name);
    plan.workers_see_types = !pg::may_hold_catalog_changes();
    lock_and_choose_methods(plan);
    plan_reads(plan);
    read_changed_rows(plan);
    if (plan.request.is_clone) {
      spare_small_new_tables(plan);
    }
    choose_writers(plan);
    HeldTables held(plan);
    LoadObjects objects(plan);
    PlanReaders reads(plan);
    skip_equal_rows(plan, reads, objects);
    LoadTarget target(plan);
    const std::vector<int64> rows = fill(plan, reads, target, &held, &objects,
                                         [&] { target.adopt(write_in_parallel(plan, reads, held, target.keys())); });
    const std::vector<write::Counts> counts = target.finish();
    if (objects.unreadable > 0) {
      plan.remarks.push_back(cat("The source's role may not read ", objects.unreadable, " of its large objects."));
    }
    if (plan.request.when_not_empty == WhenNotEmpty::replace) {
      make_instances_due(plan.request.tables);
    }
    settle_changed_masks(plan);
    advance_sequences(plan, target);
    pg::call([]() noexcept { CommandCounterIncrement(); });
    return report(plan, rows, &target, counts);
  });
}

}  // namespace lu::load
