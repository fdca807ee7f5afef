#include <thread>

#include "api/arguments.hpp"
#include "catalog/names.hpp"

namespace lu::api {
namespace {

using pg::Value;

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

int64 in_range(const Value& value, std::string_view name, int64 least, int64 most) {
  if (value.integer() < least || value.integer() > most) {
    throw Error(sqlstate::invalid_parameter, cat("invalid value ", value.integer(), " for ", name))
        .with_hint(most == INT64_MAX ? cat("Give ", least, " or more.") : cat("Give ", least, " to ", most, "."));
  }
  return value.integer();
}

// An array, the text of one, or a single table.
std::vector<Value> listed_values(const Value& given) {
  if (given.is_null() || pg::call(get_base_element_type, given.type()) != InvalidOid) {
    return given.elements();
  }
  std::string text = trimmed(given.text());
  if (!text.starts_with('{')) {
    return {given};
  }
  return Value(TEXTARRAYOID, pg::call(OidInputFunctionCall, Oid{F_ARRAY_IN}, text.data(), Oid{TEXTOID}, -1)).elements();
}

// A name without a schema is first looked for in the one that is loaded.
std::vector<Oid> tables_from(const Value& given, Oid schema, std::string_view role) {
  std::vector<Oid> tables;
  for (const Value& value : listed_values(given)) {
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
  const auto required = [&](int number, std::string_view name, int64 most) {
    return in_range(pg::required_argument(fcinfo, number, name), name, 1, most);
  };
  const Value workers = pg::argument(fcinfo, workers_argument);
  const Value slices = pg::argument(fcinfo, slices_argument);
  request.workers = static_cast<int>(
      workers.is_null() ? std::clamp<int64>(std::thread::hardware_concurrency(), 1, max_worker_processes + 1)
                        : in_range(workers, "workers", 0, load::max_workers));
  request.slices = slices.is_null() ? std::max(request.workers, 1)
                                    : static_cast<int>(in_range(slices, "slices", 1, load::max_slices));
  request.min_slice_rows = required(min_slice_rows_argument, "min_slice_rows", INT64_MAX);
  request.chunk_rows = required(chunk_rows_argument, "chunk_rows", load::max_chunk_rows);
  request.exact_counts = pg::required_argument(fcinfo, exact_counts_argument, "exact_counts").boolean();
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

Datum load(FunctionCallInfo fcinfo) {
  pg::call(PreventCommandDuringRecovery, "lu.load()");
  pg::call(PreventCommandIfReadOnly, "lu.load()");
  std::vector<pg::Row> rows;
  for (const load::TableReport& table : load::load(load_arguments(fcinfo))) {
    rows.push_back({Value::of(table.table), Value::of(table.wave), Value::of(table.slices), Value::of(table.rows),
                    interval_of(table.elapsed)});
  }
  return pg::return_rows(fcinfo, rows);
}

Datum start_load(FunctionCallInfo fcinfo) {
  pg::call(PreventCommandDuringRecovery, "lu.start_load()");
  pg::call(PreventCommandIfReadOnly, "lu.start_load()");
  const int writers = count_argument(fcinfo, writers_argument, "writers", jobs::max_workers);
  return Int64GetDatum(load::start_load(load_arguments(fcinfo), writers));
}

Datum load_plan(FunctionCallInfo fcinfo) {
  std::vector<pg::Row> rows;
  for (const load::TableReport& table : load::explain(load_arguments(fcinfo))) {
    rows.push_back({Value::of(table.wave), Value::of(table.table),
                    table.estimated_rows ? Value::of(*table.estimated_rows) : Value::null(INT8OID),
                    Value::of(table.slices), Value::of(load::method_names.at(static_cast<size_t>(table.method)))});
  }
  return pg::return_rows(fcinfo, rows);
}

}  // namespace lu::api

LU_FUNCTION(load)
LU_FUNCTION(load_plan)
LU_FUNCTION(start_load)
