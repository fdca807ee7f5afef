// Writes a source's tables, or a unit's stored instances, as a whole set of files or not at all.
//
// The files are written in a subtransaction, which starts again if the source's tables change under it. The manifest
// comes after that, when every worker has ended.
#include "unload/phases.hpp"

#include "catalog/type_shapes.hpp"
#include "pg/progress.hpp"
#include "pg/session.hpp"
#include "testdata/task.hpp"

namespace lu::unload {
namespace {

using target_files::Directory;
using target_files::FileTarget;

constexpr size_t instances_per_walk = 2000;

std::vector<UnloadedTable> into_directory(const Request& request,
                                          const std::function<std::vector<UnloadedTable>(Directory&)>& attempt) {
  Directory directory(request.directory);
  directory.claim();
  std::vector<UnloadedTable> tables;
  pg::with_retries({Retry::stale_source}, [&](Retry) {
    const pg::ScratchMemory memory(CurTransactionContext);
    directory.start_again();
    tables = attempt(directory);
    return pg::Outcome::keep;
  });
  std::ranges::sort(tables, {},
                    [](const UnloadedTable& table) { return std::tie(table.wave, table.schema, table.name); });
  directory.publish(manifest_of(tables, request.format));
  return tables;
}

void take_files(FileTarget& target, std::vector<UnloadedTable>& tables) {
  target.finish();
  for (size_t table = 0; table < tables.size(); ++table) {
    tables[table].files = target.files(table);
  }
}

// The source writes those, in this session's time zone.
bool has_times_in_text(const load::TablePlan& table_plan) {
  return std::ranges::any_of(table_plan.selection.map->items, [](const transform::ColumnMap::Item& item) {
    return item.as_text &&
           catalog::has_part(item.shape, [](const TypeShape& part) { return part.type == TIMESTAMPTZOID; });
  });
}

std::vector<UnloadedTable> write_tables(const Request& request, Directory& directory) {
  load::Plan plan(request.load);
  const pg::progress::Call progress(pg::progress::Command::unload, plan.source->server.oid, plan.source->server.name);
  plan.workers_see_types = !pg::may_hold_catalog_changes();
  plan_reads(plan, request);
  std::vector<TableDef> in_files;
  in_files.reserve(plan.tables.size());
  std::vector<load::SourcedTable> sourced;
  sourced.reserve(plan.tables.size());
  for (const load::TablePlan& table_plan : plan.table_plans) {
    sourced.push_back(
        {&in_files.emplace_back(table_in_files(*table_plan.selection.map)), table_plan.selection.from.get()});
  }
  std::vector<UnloadedTable> tables = describe_tables(sourced, request.distribution);
  pg::LocalSettings settings;
  // A filter, and a wrapper's reading of its values, depend on the time zone.
  if (request.choice.filters.empty() && plan.source->can.has_snapshots &&
      std::ranges::any_of(plan.table_plans, has_times_in_text)) {
    settings.set("timezone", "UTC");
  }
  FileTarget target(in_files, directory, request.format);
  load::PlanReaders reads(plan);
  fill(plan, reads, target, nullptr, nullptr, [&] { write_in_parallel(plan, reads, target); });
  take_files(target, tables);
  for (size_t table = 0; table < tables.size(); ++table) {
    tables[table].slices = static_cast<int>(plan.table_plans[table].slices.size());
  }
  if (!plan.remarks.empty()) {
    pg::report(NOTICE, Error(sqlstate::success,
                             cat("the unload leaves out part of server ", in_quotes(plan.source->server.name)))
                           .with_detail(join(plan.remarks, "\n")));
  }
  return tables;
}

TableDef stored_table_in_files(TableDef table, const unit::Model& model) {
  std::erase_if(table.columns, [&](const Column& column) { return is_withheld(table, column, model.skipped_columns); });
  for (Column& column : table.columns) {
    if (column.base_type == MONEYOID) {
      column.type = column.base_type = NUMERICOID;
    }
  }
  return table;
}

// As a source would describe it for a load.
TableDef with_sizes(TableDef table) {
  for (Relative& member : table.family) {
    member.blocks =
        pg::query("SELECT pg_catalog.pg_table_size($1)", {pg::Value::of(member.oid)}).at(0)[0].integer() / BLCKSZ;
  }
  return table;
}

Names stored_ids(const unit::Model& model, Snapshot snapshot) {
  Names ids;
  const pg::PortableValues portable;
  pg::call(PushActiveSnapshot, snapshot);
  unit::scan_stored_instances(model.instance_table.oid, [&](const pg::Row& row) { ids.push_back(row[0].text()); });
  pg::call([]() noexcept { PopActiveSnapshot(); });
  return ids;
}

// A row that several instances share is written once.
std::vector<UnloadedTable> write_instances(const Request& request, const unit::Model& model, Directory& directory) {
  testdata::check_stored_words(model);
  std::vector<TableDef> in_files;
  std::deque<TableDef> measured;
  std::vector<load::SourcedTable> sourced;
  in_files.reserve(model.tables.size());
  sourced.reserve(model.tables.size());
  for (const TableDef& table : model.tables) {
    sourced.push_back(
        {&in_files.emplace_back(stored_table_in_files(table, model)), &measured.emplace_back(with_sizes(table))});
  }
  std::vector<UnloadedTable> tables = describe_tables(sourced, request.distribution);
  FileTarget target(in_files, directory, request.format);
  std::vector<load::PlaceSet> written(tables.size());
  testdata::StoreView store;
  store.takes = [&](size_t table, rows::Place place) { return written[table].insert(place); };
  const Names ids = stored_ids(model, store.snapshot.get());
  for (size_t start = 0; start < ids.size(); start += instances_per_walk) {
    copy_stored_entities(model, store, std::span(ids).subspan(start, std::min(instances_per_walk, ids.size() - start)),
                         target);
  }
  take_files(target, tables);
  return tables;
}

}  // namespace

std::vector<UnloadedTable> unload(const Request& request) {
  return into_directory(request, [&](Directory& directory) { return write_tables(request, directory); });
}

std::vector<UnloadedTable> unload_instances(const Request& request, const unit::Model& model) {
  return into_directory(request, [&](Directory& directory) { return write_instances(request, model, directory); });
}

}  // namespace lu::unload
