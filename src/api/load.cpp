// The SQL functions that load whole tables. They share their arguments, so a plan describes the load that would run.
#include <thread>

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
  slices_argument,
  min_slice_rows_argument,
  chunk_rows_argument,
  exact_counts_argument,
  writers_argument,
};

// A name without a schema is first looked for in the one that is loaded.
std::vector<Oid> tables_from(const Value& given, Oid schema, std::string_view role) {
  std::vector<Oid> tables;
  for (const Value& value : listed_values(given, true)) {
    Oid table = InvalidOid;
    for (const catalog::QualifiedName& name : catalog::table_spellings(value.text())) {
      if (table == InvalidOid && name.schema.empty() && value.type() != REGCLASSOID) {
        table = pg::call(get_relname_relid, name.name.c_str(), schema);
      }
    }
    tables.push_back(table != InvalidOid ? table : table_from(value, role));
  }
  return tables;
}

void read_tuning(FunctionCallInfo fcinfo, load::Request& request) {
  const int cores = static_cast<int>(std::thread::hardware_concurrency());
  request.workers = PG_ARGISNULL(workers_argument)
                        ? std::clamp(cores, 1, max_worker_processes + 1)
                        : integer_argument<int>(fcinfo, workers_argument, "workers", 0, load::max_workers);
  request.slices = PG_ARGISNULL(slices_argument)
                       ? std::max(request.workers, 1)
                       : integer_argument<int>(fcinfo, slices_argument, "slices", 1, load::max_slices);
  request.min_slice_rows = integer_argument<int64>(fcinfo, min_slice_rows_argument, "min_slice_rows", 1, INT64_MAX);
  request.chunk_rows = integer_argument<int64>(fcinfo, chunk_rows_argument, "chunk_rows", 1, load::max_chunk_rows);
  request.exact_counts = required_boolean(fcinfo, exact_counts_argument, "exact_counts");
}

Value interval_of(std::chrono::microseconds time) {
  auto* const interval = static_cast<Interval*>(pg::call(palloc0, sizeof(Interval)));
  interval->time = time.count();
  return {INTERVALOID, IntervalPGetDatum(interval)};
}

}  // namespace

load::Request load_arguments(FunctionCallInfo fcinfo) {
  load::Request request;
  request.source = catalog::server_name(required_text(fcinfo, source_argument, "source"));
  request.source_schema = optional_text(fcinfo, source_schema_argument);
  request.when_not_empty = static_cast<load::WhenNotEmpty>(pg::choice_argument(
      fcinfo, when_not_empty_argument, "when_not_empty", {"error", "replace", "append", "merge", "skip"}));
  read_tuning(fcinfo, request);
  const std::optional<std::string> schema = optional_text(fcinfo, schema_argument);
  if (schema.has_value() != PG_ARGISNULL(tables_argument)) {
    throw Error(sqlstate::invalid_parameter,
                schema ? "a load cannot take both schema and tables" : "a load needs schema or tables")
        .with_hint("Give one of them, as in schema => 'public' or tables => '{public.country, public.city}'.");
  }
  request.schema = schema ? load::find_schema(*schema) : InvalidOid;
  request.excluded = tables_from(pg::argument(fcinfo, exclude_argument), request.schema, "excluded");
  load::choose_tables(request, tables_from(pg::argument(fcinfo, tables_argument), InvalidOid, "target"));
  return request;
}

SQL_FUNCTION(load) {
  check_may_write("lu.load()");
  return return_each(fcinfo, load::load(load_arguments(fcinfo)), [](const load::TableReport& table) {
    return pg::Row{Value::of(table.table), Value::of(table.wave), Value::of(table.slices), Value::of(table.rows),
                   interval_of(table.elapsed)};
  });
}

SQL_FUNCTION(start_load) {
  check_may_write("lu.start_load()");
  const int writers = integer_argument(fcinfo, writers_argument, "writers", 1, jobs::max_workers);
  return Int64GetDatum(load::start_load(load_arguments(fcinfo), writers));
}

SQL_FUNCTION(load_plan) {
  return return_each(fcinfo, load::explain(load_arguments(fcinfo)), [](const load::TableReport& table) {
    return pg::Row{Value::of(table.wave), Value::of(table.table), count_or_null(table.estimated_rows),
                   Value::of(table.slices), Value::of(load::method_names.at(static_cast<size_t>(table.method)))};
  });
}

}  // namespace lu::api
