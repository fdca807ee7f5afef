// The arguments that say which tables and rows an operation on whole tables takes, and how it reads them.
#include <thread>

#include "api/arguments.hpp"
#include "catalog/names.hpp"
#include "catalog/tables.hpp"

namespace lu::api {
namespace {

// A name without a schema means the table of that name in each of these schemas that has one.
std::vector<Oid> namesakes_in(const std::vector<Oid>& schemas, const Value& value) {
  std::vector<Oid> tables;
  for (const catalog::QualifiedName& name : catalog::table_spellings(value.text())) {
    if (tables.empty() && name.schema.empty() && value.type() != REGCLASSOID) {
      for (const Oid schema : schemas) {
        if (const Oid table = pg::call(get_relname_relid, name.name.c_str(), schema)) {
          tables.push_back(table);
        }
      }
    }
  }
  return tables;
}

void read_schemas(const Value& schema, const Value& schemas, load::Choice& choice) {
  for (const Value& name : schema.is_null() ? listed_values(schemas, true) : std::vector{schema}) {
    if (name.is_null()) {
      throw Error(sqlstate::null_not_allowed, "a name in schemas must not be NULL").with_hint("Name a schema.");
    }
    if (trimmed(name.text()) == "*") {
      choice.takes_all_schemas = true;
    } else {
      choice.schemas.push_back(load::find_schema(name.text()));
    }
  }
}

// What names a table is no pattern. A comparison may also exclude a table that only the source has.
void read_exclude(const Value& exclude, bool only_compares, load::Choice& choice) {
  for (const Value& value : listed_values(exclude, true)) {
    std::vector<Oid> tables = namesakes_in(choice.schemas, value);
    std::erase_if(tables, [&](Oid table) {  // a view or an index of another schema is not meant
      const char kind = pg::call(get_rel_relkind, table);
      return choice.schemas.size() > 1 && kind != RELKIND_RELATION && kind != RELKIND_PARTITIONED_TABLE;
    });
    catalog::TablePattern pattern(value.text());
    const bool may_be_on_source =
        only_compares && !value.is_null() && value.type() != REGCLASSOID && value.type() != OIDOID;
    if (!tables.empty()) {
      choice.excluded.insert(choice.excluded.end(), tables.begin(), tables.end());
    } else if ((pattern.has_wildcards() || may_be_on_source) && !names_table(value.text())) {
      choice.excluded_patterns.push_back(std::move(pattern));
    } else {
      choice.excluded.push_back(table_from(value, "excluded"));
    }
  }
}

Oid filtered_table(const Value& name, const load::Choice& choice) {
  std::set<Oid> schemas(choice.schemas.begin(), choice.schemas.end());
  for (const Oid table : choice.tables) {
    schemas.insert(pg::call(get_rel_namespace, table));
  }
  const std::vector<Oid> tables = namesakes_in({schemas.begin(), schemas.end()}, name);
  if (tables.size() > 1) {
    throw Error("42P09", cat("the name ", in_quotes(name.text()), " in filters is ambiguous"))
        .with_hint("Write it with its schema.");
  }
  return tables.empty() ? table_from(name, "filtered") : tables.front();
}

}  // namespace

std::vector<std::pair<Value, std::string>> filters_argument(const Value& filters) {
  constexpr const char* example = R"(As in filters => '{"public.event": "at > now() - interval ''30 days''"}'.)";
  if (filters.is_null()) {
    return {};
  }
  if (!filters.text().starts_with('{')) {
    throw Error(sqlstate::invalid_parameter, "filters must be a JSON object").with_hint(example);
  }
  std::vector<std::pair<Value, std::string>> conditions;
  for (const pg::Row& row : pg::query(R"(
           SELECT key, value OPERATOR(pg_catalog.#>>) '{}', pg_catalog.jsonb_typeof(value)
           FROM pg_catalog.jsonb_each($1))",
                                      {filters})) {
    if (row[2].text() != "string" && row[2].text() != "boolean") {
      throw Error(sqlstate::invalid_parameter, cat("the filter of ", in_quotes(row[0].text()), " must be a string"))
          .with_hint(example);
    }
    conditions.emplace_back(row[0], row[1].text());
  }
  return conditions;
}

void check_one_selection(const Value& schema, const Value& schemas, const Value& tables, Unselected unselected) {
  Names given;
  for (const auto& [name, value] : {std::pair("schema", &schema), {"schemas", &schemas}, {"tables", &tables}}) {
    if (!value->is_null()) {
      given.emplace_back(name);
    }
  }
  if (given.size() > 1 || (given.empty() && unselected == Unselected::is_error)) {
    throw Error(sqlstate::invalid_parameter, given.empty() ? "a load needs schema, schemas or tables"
                                                           : cat("cannot take both ", given[0], " and ", given[1]))
        .with_hint(
            "Give one of them, as in schema => 'public', schemas => '*' or tables => '{public.country, public.city}'.");
  }
}

Error several_schemas_for_source_schema() {
  return Error(sqlstate::invalid_parameter, "source_schema cannot stand for several schemas")
      .with_hint("Name one local schema with schema, or leave source_schema out.");
}

void read_selection(FunctionCallInfo fcinfo, const SelectionArguments& at, Unselected unselected,
                    load::Request& request) {
  const auto argument = std::bind_front(argument_if_any, fcinfo);
  const Value schema = argument(at.schema);
  const Value schemas = argument(at.schemas);
  const Value tables = argument(at.tables);
  check_one_selection(schema, schemas, tables, unselected);
  load::Choice choice;
  choice.takes_all_schemas = schema.is_null() && schemas.is_null() && tables.is_null();
  read_schemas(schema, schemas, choice);
  if (choice.takes_all_schemas) {
    choice.schemas = load::all_schemas();
  }
  for (const Value& table : listed_values(tables, true)) {
    choice.tables.push_back(table_from(table, "target"));
  }
  read_exclude(argument(at.exclude), request.only_compares, choice);
  for (const auto& [table, filter] : filters_argument(argument(at.filters))) {
    choice.filters.emplace_back(filtered_table(table, choice), filter);
  }
  if (const Value source_schema = argument(at.source_schema); !source_schema.is_null()) {
    request.source_schema = source_schema.text();
  }
  load::choose_tables(request, choice);
  load::refuse_empty_schemas(request);
  if (request.source_schema && request.schemas.size() > 1) {
    throw several_schemas_for_source_schema();
  }
  request.snapshot = snapshot_argument(fcinfo, at.snapshot);
}

std::string snapshot_argument(FunctionCallInfo fcinfo, int number) {
  const Value given = argument_if_any(fcinfo, number);
  std::string name = trimmed(given.text());
  if (name.empty() && !given.is_null()) {
    throw Error(sqlstate::invalid_parameter, "the name of a snapshot must not be empty")
        .with_hint("Give what pg_export_snapshot() returned on the source, or leave snapshot out.");
  }
  std::ranges::transform(name, name.begin(), [](char letter) { return static_cast<char>(pg_ascii_toupper(letter)); });
  return name;
}

int default_workers() {
  return std::clamp(static_cast<int>(std::thread::hardware_concurrency()), 1, max_worker_processes + 1);
}

void read_workers(FunctionCallInfo fcinfo, int number, load::Request& request) {
  request.workers =
      PG_ARGISNULL(number) ? default_workers() : integer_argument<int>(fcinfo, number, "workers", 0, load::max_workers);
  request.slices = std::max(request.workers, 1);
}

void read_tuning(FunctionCallInfo fcinfo, int workers, load::Request& request) {
  read_workers(fcinfo, workers, request);
  if (const int slices = workers + 1; !PG_ARGISNULL(slices)) {
    request.slices = integer_argument<int>(fcinfo, slices, "slices", 1, load::max_slices);
  }
  request.min_slice_rows = integer_argument<int64>(fcinfo, workers + 2, "min_slice_rows", 1, INT64_MAX);
  request.chunk_rows = integer_argument<int64>(fcinfo, workers + 3, "chunk_rows", 1, load::max_chunk_rows);
  request.exact_counts = required_boolean(fcinfo, workers + 4, "exact_counts");
}

}  // namespace lu::api
