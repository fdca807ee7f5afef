// lu.compare, of whole tables or of a unit's instances.
#include "load/compare.hpp"
#include "api/arguments.hpp"
#include "catalog/names.hpp"
#include "sync/compare.hpp"

namespace lu::api {
namespace {

constexpr SelectionArguments compared_selection{
    .schema = 1, .tables = 2, .exclude = 3, .source_schema = 4, .schemas = 5, .filters = 6, .snapshot = 7};
constexpr int compared_unit = 8;
constexpr int comparing_workers = 9;

std::vector<write::Comparison> compare_tables(FunctionCallInfo fcinfo, const std::string& source) {
  load::Request request;
  request.source = source;
  request.only_compares = true;
  read_selection(fcinfo, compared_selection, Unselected::is_every_table, request);
  read_workers(fcinfo, comparing_workers, request);
  return load::compare(std::move(request));
}

std::vector<write::Comparison> compare_unit(FunctionCallInfo fcinfo, const std::string& source) {
  for (int number = 1; number < PG_NARGS(); ++number) {
    if (number != compared_unit && !PG_ARGISNULL(number)) {
      throw Error(sqlstate::invalid_parameter, "the comparison of a unit takes only source and unit")
          .with_hint("The unit says which rows are compared. Leave unit out to compare whole tables.");
    }
  }
  const OpenUnit unit(unit::open_model(required_text(fcinfo, compared_unit, "unit"), AccessShareLock));
  check_unit_reads(unit.model().unit, source);
  return sync::compare(unit.model());
}

pg::Row comparison_row(const write::Comparison& table) {
  if (table.table == InvalidOid) {
    const Value none = Value::null(INT8OID);
    return {Value::null(REGCLASSOID), Value::of(false), none, none, none, none, none, Value::of(table.examples)};
  }
  pg::Row row{Value::of(table.table),
              Value::of(table.is_equal()),
              table.source_has_table ? Value::of(table.source_rows) : Value::null(INT8OID),
              Value::of(table.local_rows()),
              Value::of(table.missing),
              Value::of(table.extra),
              Value::of(table.different),
              Value::of(table.examples)};
  for (size_t column = 1; !table.is_certain && column < row.size(); ++column) {
    row[column] = Value::null(row[column].type());
  }
  return row;
}

}  // namespace

void check_unit_reads(const Unit& unit, const std::string& source) {
  std::set<std::string> sources;
  for (const Population& population : unit.populations) {
    sources.insert(unit::source_name(unit, population));
  }
  sources.erase("");
  if (!sources.contains(source)) {
    throw Error(sqlstate::invalid_parameter,
                cat("unit ", in_quotes(unit.name), " does not read from server ", in_quotes(source)))
        .with_hint(sources.empty() ? "Give it a source with lu.alter_unit."
                                   : cat("Give ", join(sources, " or ", in_quotes), " as source."));
  }
}

SQL_FUNCTION(compare) {
  const std::string source = catalog::server_name(required_text(fcinfo, 0, "source"));
  const std::vector<write::Comparison> tables =
      PG_ARGISNULL(compared_unit) ? compare_tables(fcinfo, source) : compare_unit(fcinfo, source);
  return return_each(fcinfo, tables, comparison_row);
}

}  // namespace lu::api
