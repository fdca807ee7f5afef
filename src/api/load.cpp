// The SQL functions that load whole tables. They share their arguments, so a plan describes the load that would run.
#include "api/arguments.hpp"
#include "catalog/names.hpp"

namespace lu::api {
namespace {

enum Argument : int {
  source_argument,
  schema_argument,
  tables_argument,
  exclude_argument,
  source_schema_argument,
  when_not_empty_argument,
  workers_argument,
};

Value interval_of(std::chrono::microseconds time) {
  auto* const interval = static_cast<Interval*>(pg::call(palloc0, sizeof(Interval)));
  interval->time = time.count();
  return {INTERVALOID, IntervalPGetDatum(interval)};
}

}  // namespace

load::Request load_arguments(FunctionCallInfo fcinfo, int own_arguments) {
  load::Request request;
  request.source = catalog::server_name(required_text(fcinfo, source_argument, "source"));
  request.when_not_empty = static_cast<load::WhenNotEmpty>(
      pg::choice_argument(fcinfo, when_not_empty_argument, "when_not_empty", load::when_not_empty_names));
  read_tuning(fcinfo, workers_argument, request);
  const int schemas = first_own_load_argument + own_arguments;
  read_selection(fcinfo,
                 {.schema = schema_argument,
                  .tables = tables_argument,
                  .exclude = exclude_argument,
                  .source_schema = source_schema_argument,
                  .schemas = schemas,
                  .filters = schemas + 1,
                  .snapshot = schemas + 2},
                 Unselected::is_error, request);
  return request;
}

Datum return_load_result(FunctionCallInfo fcinfo, const std::vector<load::TableReport>& tables) {
  return return_each(fcinfo, tables, [](const load::TableReport& table) {
    return pg::Row{Value::of(table.table),   Value::of(table.wave),      Value::of(table.slices),
                   Value::of(table.rows),    interval_of(table.elapsed), Value::of(table.inserted),
                   Value::of(table.updated), Value::of(table.deleted)};
  });
}

SQL_FUNCTION(load) {
  check_may_write("lu.load()");
  return return_load_result(fcinfo, load::load(load_arguments(fcinfo, 0)));
}

SQL_FUNCTION(start_load) {
  check_may_write("lu.start_load()");
  const int writers = integer_argument(fcinfo, first_own_load_argument, "writers", 1, jobs::max_workers);
  return Int64GetDatum(load::start_load(load_arguments(fcinfo, 1), writers));
}

SQL_FUNCTION(load_plan) {
  return return_each(fcinfo, load::explain(load_arguments(fcinfo, 0)), [](const load::TableReport& table) {
    return pg::Row{Value::of(table.wave),
                   Value::of(table.table),
                   count_or_null(table.estimated_rows),
                   Value::of(table.slices),
                   Value::of(load::method_names.at(static_cast<size_t>(table.method))),
                   table.reason.empty() ? Value::null(TEXTOID) : Value::of(table.reason)};
  });
}

}  // namespace lu::api
