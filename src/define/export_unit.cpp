// Writes the SQL script that makes a unit again.
//
// Equal definitions give equal scripts on any server, so every list is sorted by names, never by OIDs or by age.
#include "define/script.hpp"

#include "catalog/tables.hpp"

namespace lu::define {
namespace {

using catalog::table_label;

constexpr std::string_view on_own_line = "\n        ";

std::string interval_text(int64 microseconds) {
  Interval interval{};
  interval.time = microseconds;
  const pg::PortableValues portable;
  return pg::Value(INTERVALOID, IntervalPGetDatum(&interval)).text();
}

Call& with_freshness(Call& call, const Freshness& freshness) {
  return call.text("sync_method", catalog::sync_method_names.at(static_cast<size_t>(freshness.method)))
      .text("max_age", freshness.method == SyncMethod::interval ? interval_text(freshness.max_age_us) : "")
      .text("decision", freshness.decision);
}

Call& with_link(Call& call, const plan::Link& link) {
  return call.text("parent", link.parent == InvalidOid ? "" : table_label(link.parent), on_own_line)
      .texts("columns", link.columns)
      .texts("parent_columns", link.parent_columns);
}

std::string population_call(const Population& population) {
  Call call("population", {population.name, table_label(population.target)});
  call.raw("exec_order", cat(population.order))
      .raw("owned", population.owned ? "" : "false")
      .raw("enabled", population.enabled ? "" : "false")
      .text("mode", population.mode == Mode::upsert ? "" : catalog::mode_names.at(static_cast<size_t>(population.mode)))
      .raw("local", population.local ? "true" : "")
      .text("source", population.source)
      .text("source_schema", population.source_schema)
      .text("source_table", population.source_table);
  return with_link(call, plan::link_of(population))
      .text("filter", population.filter, on_own_line)
      .text("source_filter", population.source_filter, on_own_line)
      .text("query", population.query, on_own_line)
      .sql();
}

Names sorted(Names names) {
  std::ranges::sort(names);
  return names;
}

Names dropped_link_calls(const catalog::Definition& definition) {
  std::set<plan::Link> links = definition.discovered;
  for (const Population& population : definition.unit.populations) {
    links.erase(plan::link_of(population).canonical());
  }
  Names calls;
  for (const plan::Link& link : links) {
    Call call("population", {"dropped", table_label(link.target)});
    calls.push_back(with_link(call, link).sql());
  }
  return sorted(std::move(calls));
}

Names table_rule_calls(const Unit& unit) {
  Names calls;
  for (const auto& [table, rule] : unit.table_rules) {
    calls.push_back(Call("table_rule", {table_label(table)})
                        .text("source_filter", rule.source_filter)
                        .texts("owning_key", rule.owning_key)
                        .raw("whole", rule.is_whole ? "true" : "")
                        .sql());
  }
  return sorted(std::move(calls));
}

std::string define_statement(const catalog::Definition& definition) {
  const Unit& unit = definition.unit;
  Names populations;
  for (const size_t index : plan::running_order(unit)) {
    populations.push_back(population_call(unit.populations[index]));
  }
  Names runners;
  for (const Oid role : unit.runners) {
    if (const char* const name = pg::call(GetUserNameFromId, role, true)) {
      runners.emplace_back(name);
    }
  }
  return Call("define_unit", {unit.name})
      .text("root", table_label(unit.root))
      .text("id_column", catalog::id_columns_text(unit.id_columns))
      .text("source", unit.source)
      .text("source_schema", unit.source_schema)
      .text("search_path", unit.search_path, "\n    ")
      .texts("runners", sorted(std::move(runners)))
      .calls("populations", populations)
      .calls("dropped_links", dropped_link_calls(definition))
      .calls("table_rules", table_rule_calls(unit))
      .statement();
}

std::string settings_statements(const Unit& unit) {
  Names excluded = unit.excluded_patterns;
  const char* const type = excluded.empty() ? "::regclass[]" : "";
  std::ranges::transform(unit.excluded, std::back_inserter(excluded), table_label);
  Call call("alter_unit", {unit.name});
  call.raw("exclude", cat("ARRAY[", join(sorted(std::move(excluded)), ", ", sql_literal), "]", type))
      .text("triggers", unit.fire_triggers ? "fire" : "suppress")
      .raw("allow_row_security", unit.allow_row_security ? "true" : "false")
      .text("sync_timeout", interval_text(unit.sync_timeout_us), "\n    ");
  std::string script = with_freshness(call, unit.freshness).statement();
  for (const size_t index : plan::running_order(unit)) {
    if (const Population& population = unit.populations[index]; population.freshness) {
      Call alter("alter_population", {unit.name, population.name});
      script += with_freshness(alter, *population.freshness).statement();
    }
  }
  return script;
}

}  // namespace

std::string export_unit(std::string_view name) {
  std::optional<catalog::Definition> definition;
  // It goes round again if the unit is dropped meanwhile, and then unit_name() says so.
  while (!(definition = catalog::read_definition(catalog::unit_name(name)))) {
  }
  catalog::check_is_intact(definition->unit);
  catalog::forget_dropped_tables(*definition);
  const std::string rules = rule_statements(tables_of(definition->unit));
  const std::string script = cat(define_statement(*definition), settings_statements(definition->unit), rules);
  return rules.empty() ? script : as_one_statement(script);
}

}  // namespace lu::define
