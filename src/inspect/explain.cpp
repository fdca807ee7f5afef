// Reports where the time of a sync goes, and which indexes it lacks.
//
// The figures are those of a real sync that is rolled back, and the times of the steps add up to the total.
#include "inspect/inspect.hpp"

#include "sync/read_plan.hpp"

namespace lu::inspect {
namespace {

std::string create_index(const std::string& table, bool is_partitioned, const Columns& columns) {
  if (const auto list = std::ranges::find(columns, true, &Column::is_list); list != columns.end()) {
    return cat("CREATE INDEX ", is_partitioned ? "" : "CONCURRENTLY ", "ON ", table, " USING gin (",
               pg::identifier((*list)->name), ");");
  }
  return cat("CREATE INDEX ", is_partitioned ? "" : "CONCURRENTLY ", "ON ", table, " (",
             join(names_of(columns), ", ", pg::identifier), ");");
}

std::string missing_source_index(const source::Selection& selection) {
  const TableDef& shape = *selection.from;
  return shape.is_table && !selection.is_indexed() ? create_index(shape.from_sql, shape.partitioned, selection.link)
                                                   : "";
}

std::string missing_local_index(const TableDef& table, const Columns& columns) {
  const write::LocalTable local(table);
  // Here an array is searched without an index.
  return has_list(columns) || write::RowReader(local, nullptr).has_index(columns)
             ? ""
             : create_index(table.label, table.partitioned, columns);
}

std::string_view kind_of(const sync::Step& step) {
  if (step.kind != sync::Step::Kind::population) {
    return step.kind == sync::Step::Kind::mirror ? "fetch parents" : "read again";
  }
  return !step.selection ? "disabled" : step.is_local() ? "local query" : "fetch";
}

ExplainedStep explain_step(const unit::Model& model, const sync::Step& step, const sync::Trace::Step& traced) {
  const TableDef& table = model.tables[step.link.table];
  ExplainedStep row{.step = kind_of(step), .population = step.link.population->name, .table = table.oid};
  if (step.selection) {
    row.rows = traced.rows;
    row.time = traced.time;
    row.round_trips = step.is_local() ? 0 : traced.reads;
    row.source_index = missing_source_index(*step.selection);
    row.local_index = missing_local_index(table, step.link.columns);
    row.sql = join(traced.statements, ";\n");
  }
  return row;
}

}  // namespace

std::vector<ExplainedStep> explain_sync(unit::Model& model, const rows::KeySet& ids, sync::SyncOptions options) {
  // Describing the sources anew finds a new index, and keeps what a session does only once out of the figures.
  source::forget_tables();
  sync::Trace trace;
  const std::shared_ptr<const sync::ReadPlan> plan = sync::plan_reads(model, sync::full_duties(model));
  trace.start_attempt(plan, plan->steps.size());
  options.dry_run = true;
  options.trace = &trace;

  const int64 round_trips_before = source::round_trips;
  const auto start = sync::Trace::Clock::now();
  const std::vector<write::Counts> tables = sync::sync(model, ids, options);
  ExplainedStep total{.step = "total", .rows = 0, .time = sync::Trace::Clock::now() - start};
  total.round_trips = source::round_trips - round_trips_before;

  std::vector<ExplainedStep> rows;
  ExplainedStep compare{.step = "compare", .time = total.time - trace.write_time};
  for (size_t number = 0; number < trace.steps.size(); ++number) {
    const sync::Step& step = trace.plan->steps[number];
    if (step.kind == sync::Step::Kind::population || trace.steps[number].reads > 0) {
      rows.push_back(explain_step(model, step, trace.steps[number]));
      compare.time -= trace.steps[number].time;
      *total.rows += trace.steps[number].rows;
    }
  }
  ExplainedStep write{.step = "write", .rows = 0, .time = trace.write_time};
  for (const write::Counts& table : tables) {
    *write.rows += table.inserted + table.updated + table.deleted;
  }
  rows.insert(rows.end(), {compare, write, total});
  return rows;
}

}  // namespace lu::inspect
