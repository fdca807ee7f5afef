// The SQL functions that make, show, change and drop a unit.
#include "api/arguments.hpp"
#include "catalog/names.hpp"
#include "define/define.hpp"
#include "inspect/inspect.hpp"
#include "pg/settings.hpp"

namespace lu::api {
namespace {

Datum return_plan(FunctionCallInfo fcinfo, const Unit& unit) {
  const inspect::LinkTexts links;
  std::vector<pg::Row> rows;
  for (const auto& [index, group] : plan::parallel_groups(unit, pg::settings::max_parallel_sync_same_order)) {
    const Population& population = unit.populations[index];
    rows.push_back({Value::of(population.order), population.enabled ? Value::of(group) : Value::null(INT4OID),
                    Value::of(population.name), Value::of(population.target), table_or_null(population.parent),
                    Value::text_or_null(links.of(population)), Value::of(population.owned),
                    Value::text_or_null(unit::source_name(unit, population)), Value::of(population.enabled)});
  }
  return pg::return_rows(fcinfo, rows);
}

Oid role_argument(FunctionCallInfo fcinfo) { return catalog::find_role(required_text(fcinfo, 1, "role")); }

std::optional<std::vector<Oid>> excluded_tables(FunctionCallInfo fcinfo, int number) {
  if (PG_ARGISNULL(number)) {
    return std::nullopt;
  }
  std::vector<Oid> tables;
  for (const Value& element : pg::argument(fcinfo, number).elements()) {
    tables.push_back(table_from(element, "excluded"));
  }
  return tables;
}

}  // namespace

SQL_FUNCTION(create_unit) {
  return return_plan(fcinfo,
                     define::create_unit({.name = unit_argument(fcinfo),
                                          .root = table_argument(fcinfo, 1, "root"),
                                          .source = required_text(fcinfo, 2, "source"),
                                          .id_column = optional_text(fcinfo, 3),
                                          .source_schema = optional_text(fcinfo, 4),
                                          .source_table = optional_text(fcinfo, 7),
                                          .discover = required_boolean(fcinfo, 5, "discover"),
                                          .excluded = excluded_tables(fcinfo, 6).value_or(std::vector<Oid>{})}));
}

SQL_FUNCTION(discover) { return return_plan(fcinfo, define::discover_unit(unit_argument(fcinfo))); }

SQL_FUNCTION(plan) { return return_plan(fcinfo, catalog::read_unit(unit_argument(fcinfo))); }

SQL_FUNCTION(alter_unit) {
  constexpr int max_timeout_days = 24;  // timers count milliseconds in an int
  define::UnitChange change{.source = optional_text(fcinfo, 1),
                            .source_schema = optional_text(fcinfo, 2),
                            .excluded = excluded_tables(fcinfo, 3),
                            .search_path = optional_text(fcinfo, 4),
                            .fire_triggers = std::nullopt,
                            .allow_row_security = optional_boolean(fcinfo, 6),
                            .freshness = freshness_arguments(fcinfo, 7),
                            .sync_timeout_us = optional_duration(fcinfo, 10, "sync_timeout", max_timeout_days)};
  if (!PG_ARGISNULL(5)) {
    change.fire_triggers = pg::choice_argument(fcinfo, 5, "triggers", {"suppress", "fire"}) == 1;
  }
  define::alter_unit(unit_argument(fcinfo), change);
  PG_RETURN_VOID();
}

SQL_FUNCTION(drop_unit) {
  define::drop_unit(unit_argument(fcinfo));
  PG_RETURN_VOID();
}

SQL_FUNCTION(grant_unit) {
  define::set_may_run(unit_argument(fcinfo), role_argument(fcinfo), true);
  PG_RETURN_VOID();
}

SQL_FUNCTION(revoke_unit) {
  define::set_may_run(unit_argument(fcinfo), role_argument(fcinfo), false);
  PG_RETURN_VOID();
}

// The rows go straight to the result, which can spill to disk.
SQL_FUNCTION(stored_instances) {
  pg::return_rows(fcinfo, {});
  auto* const result = reinterpret_cast<ReturnSetInfo*>(fcinfo->resultinfo);
  if (const Oid table = catalog::visible_instance_table(unit_argument(fcinfo))) {
    unit::scan_stored_instances(table, [&](const pg::Row& row) {
      std::array<Datum, 3> datums{};
      std::array<bool, 3> nulls{};
      std::ranges::transform(row, datums.begin(), &Value::datum);
      std::ranges::transform(row, nulls.begin(), &Value::is_null);
      pg::call(tuplestore_putvalues, result->setResult, result->setDesc, datums.data(), nulls.data());
    });
  }
  return 0;
}

}  // namespace lu::api
