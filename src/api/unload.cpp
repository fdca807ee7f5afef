// lu.unload, of a source's tables or of a unit's instances.
#include "unload/unload.hpp"
#include "api/arguments.hpp"
#include "catalog/names.hpp"
#include "catalog/tables.hpp"
#include "target_files/directory.hpp"

namespace lu::api {
namespace {

constexpr int unload_directory = 1;
constexpr SelectionArguments unloaded{
    .schema = 2, .tables = 3, .exclude = 4, .source_schema = 5, .schemas = 11, .filters = 12, .snapshot = 13};
constexpr int unload_workers = 6;
constexpr int unload_file_rows = 14;
constexpr int unload_compression = 15;
constexpr int unloaded_unit = 16;
constexpr int unload_distribute = 17;
constexpr int unload_replicate_below = 18;

// As pg_dump's --compress.
int gzip_level_argument(FunctionCallInfo fcinfo) {
  const std::string given = required_text(fcinfo, unload_compression, "compression");
  const auto is = [&](const std::string& name) { return pg_strcasecmp(trimmed(given).c_str(), name.c_str()) == 0; };
  if (is("none") || is("gzip")) {
    return is("none") ? 0 : target_files::default_gzip_level;
  }
  for (int level = 1; level <= target_files::max_gzip_level; ++level) {
    if (is(cat("gzip:", level))) {
      return level;
    }
  }
  throw Error(sqlstate::invalid_parameter, cat("invalid value ", in_quotes(given), " for compression"))
      .with_hint("Give 'gzip', a level from 'gzip:1' to 'gzip:9', or 'none'.");
}

// A regclass prints without its schema if that is in the search path.
Names unloaded_names(FunctionCallInfo fcinfo, int number, std::string_view argument) {
  Names names = names_argument(fcinfo, number, argument);
  for (size_t i = 0; const Value& value : listed_values(pg::argument(fcinfo, number), true)) {
    if (value.type() == REGCLASSOID || value.type() == OIDOID) {
      names[i] = catalog::table_label(table_from(value, "named"));
    }
    ++i;
  }
  return names;
}

void read_unloaded_tables(FunctionCallInfo fcinfo, unload::Request& request) {
  const auto argument = std::bind_front(pg::argument, fcinfo);
  check_one_selection(argument(unloaded.schema), argument(unloaded.schemas), argument(unloaded.tables),
                      Unselected::is_every_table);
  unload::Choice& choice = request.choice;
  request.load.source_schema = optional_text(fcinfo, unloaded.source_schema);
  if (!PG_ARGISNULL(unloaded.tables)) {
    choice.tables = unloaded_names(fcinfo, unloaded.tables, "tables");
  } else if (!PG_ARGISNULL(unloaded.schemas)) {
    choice.schemas = names_argument(fcinfo, unloaded.schemas, "schemas");
  } else {
    choice.schemas = {optional_text(fcinfo, unloaded.schema).value_or(request.load.source_schema.value_or("*"))};
  }
  if (request.load.source_schema && !choice.schemas.empty() &&
      (choice.schemas.size() > 1 || trimmed(choice.schemas.front()) == "*")) {
    throw several_schemas_for_source_schema();
  }
  choice.exclude = unloaded_names(fcinfo, unloaded.exclude, "exclude");
  for (const auto& [table, filter] : filters_argument(argument(unloaded.filters))) {
    choice.filters.emplace_back(table.text(), filter);
  }
  request.load.snapshot = snapshot_argument(fcinfo, unloaded.snapshot);
}

std::vector<unload::UnloadedTable> unload_unit(FunctionCallInfo fcinfo, const unload::Request& request) {
  for (const int number : {unloaded.schema, unloaded.tables, unloaded.exclude, unloaded.source_schema, unloaded.schemas,
                           unloaded.filters, unloaded.snapshot}) {
    if (!PG_ARGISNULL(number)) {
      throw Error(sqlstate::invalid_parameter, "the unload of a unit takes no choice of tables or rows")
          .with_hint("It writes the unit's stored instances. Leave unit out to write a source's tables.");
    }
  }
  const OpenUnit unit(unit::open_model(required_text(fcinfo, unloaded_unit, "unit"), AccessShareLock));
  if (!PG_ARGISNULL(0)) {
    check_unit_reads(unit.model().unit, catalog::server_name(required_text(fcinfo, 0, "source")));
  }
  return unload::unload_instances(request, unit.model());
}

pg::Row unloaded_row(const unload::UnloadedTable& table) {
  return {Value::of(table.label()),
          Value::of(table.wave),
          Value::of(table.slices),
          Value::of(table.total(&target_files::WrittenFile::rows)),
          Value::of(static_cast<int32>(table.files.size())),
          Value::of(table.total(&target_files::WrittenFile::bytes))};
}

}  // namespace

SQL_FUNCTION(unload_files) {
  target_files::check_may_write_files();
  unload::Request request{
      .load = {},
      .choice = {},
      .directory = required_text(fcinfo, unload_directory, "directory"),
      .format = {integer_argument<int64>(fcinfo, unload_file_rows, "file_rows", 1, INT64_MAX),
                 gzip_level_argument(fcinfo)},
      .distribution = {pg::argument(fcinfo, unload_distribute), pg::argument(fcinfo, unload_replicate_below)}};
  read_tuning(fcinfo, unload_workers, request.load);
  if (!PG_ARGISNULL(unloaded_unit)) {
    return return_each(fcinfo, unload_unit(fcinfo, request), unloaded_row);
  }
  request.load.source = catalog::server_name(required_text(fcinfo, 0, "source"));
  read_unloaded_tables(fcinfo, request);
  return return_each(fcinfo, unload::unload(request), unloaded_row);
}

SQL_FUNCTION(unloaded_rows) { return target_files::return_batch(fcinfo); }

}  // namespace lu::api
