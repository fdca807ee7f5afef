// The SQL functions that make, show, change and drop a unit.
#include "api/arguments.hpp"
#include "catalog/names.hpp"
#include "define/define.hpp"
#include "define/table_rules.hpp"
#include "inspect/inspect.hpp"
#include "pg/settings.hpp"
#include "plan/table_rules.hpp"

namespace lu::api {
namespace {

Datum return_plan(FunctionCallInfo fcinfo, const Unit& unit) {
  const inspect::LinkTexts links;
  const std::vector<Names> others = plan::other_owners(unit);
  std::vector<pg::Row> rows;
  for (const auto& [index, group] : plan::parallel_groups(unit, pg::settings::max_parallel_sync_same_order)) {
    const Population& population = unit.populations[index];
    rows.push_back({Value::of(population.order), population.enabled ? Value::of(group) : Value::null(INT4OID),
                    Value::of(population.name), Value::of(population.target), table_or_null(population.parent),
                    Value::text_or_null(links.of(population)), Value::of(population.owned),
                    Value::text_or_null(unit::source_name(unit, population)), Value::of(population.enabled),
                    others[index].empty() ? Value::null(TEXTARRAYOID) : Value::of(others[index])});
  }
  return pg::return_rows(fcinfo, rows);
}

Oid role_argument(FunctionCallInfo fcinfo) { return catalog::find_role(required_text(fcinfo, 1, "role")); }

std::optional<define::Exclusions> exclude_argument_of_unit(FunctionCallInfo fcinfo, int number) {
  if (PG_ARGISNULL(number)) {
    return std::nullopt;
  }
  define::Exclusions excluded;
  for (const Value& name : listed_values(pg::argument(fcinfo, number), true)) {
    if (const catalog::TablePattern pattern(name.text()); pattern.has_wildcards() && !names_table(name.text())) {
      excluded.patterns.push_back(pattern.text());
    } else {
      excluded.tables.push_back(listed_table(name, "excluded"));
    }
  }
  return excluded;
}

std::optional<std::vector<Oid>> whole_tables_argument(FunctionCallInfo fcinfo, int number) {
  const Value given = argument_if_any(fcinfo, number);
  if (given.is_null()) {
    return std::nullopt;
  }
  std::vector<Oid> tables;
  for (const Value& name : listed_values(given, true)) {
    tables.push_back(listed_table(name, "whole"));
  }
  return tables;
}

}  // namespace

SQL_FUNCTION(create_unit) {
  return return_plan(
      fcinfo, define::create_unit({.name = unit_argument(fcinfo),
                                   .root = table_argument(fcinfo, 1, "root"),
                                   .source = required_text(fcinfo, 2, "source"),
                                   .id_column = optional_text(fcinfo, 3),
                                   .source_schema = optional_text(fcinfo, 4),
                                   .source_table = optional_text(fcinfo, 7),
                                   .discover = required_boolean(fcinfo, 5, "discover"),
                                   .excluded = exclude_argument_of_unit(fcinfo, 6).value_or(define::Exclusions{})}));
}

SQL_FUNCTION(discover) { return return_plan(fcinfo, define::discover_unit(unit_argument(fcinfo))); }

SQL_FUNCTION(plan) { return return_plan(fcinfo, catalog::read_unit(unit_argument(fcinfo))); }

SQL_FUNCTION(alter_unit) {
  constexpr int max_timeout_days = 24;  // timers count milliseconds in an int
  define::UnitChange change{.source = optional_text(fcinfo, 1),
                            .source_schema = optional_text(fcinfo, 2),
                            .excluded = exclude_argument_of_unit(fcinfo, 3),
                            .search_path = optional_text(fcinfo, 4),
                            .fire_triggers = std::nullopt,
                            .allow_row_security = optional_boolean(fcinfo, 6),
                            .freshness = freshness_arguments(fcinfo, 7),
                            .sync_timeout_us = optional_duration(fcinfo, 10, "sync_timeout", max_timeout_days),
                            .whole_tables = whole_tables_argument(fcinfo, 11)};
  if (!PG_ARGISNULL(5)) {
    change.fire_triggers = pg::choice_argument(fcinfo, 5, "triggers", {"suppress", "fire"}) == 1;
  }
  define::alter_unit(unit_argument(fcinfo), change);
  PG_RETURN_VOID();
}

SQL_FUNCTION(filter_table) {
  define::filter_table(unit_argument(fcinfo), table_argument(fcinfo, 1, "target"), pg::argument(fcinfo, 2).text());
  PG_RETURN_VOID();
}

SQL_FUNCTION(choose_owner) {
  return return_plan(fcinfo, define::choose_owner(unit_argument(fcinfo), table_argument(fcinfo, 1, "target"),
                                                  names_argument(fcinfo, 2, "columns")));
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
