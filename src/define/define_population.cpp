// Makes, changes and drops a population.
//
// Each edit checks the rules before it asks a source, so that a mistake is reported without waiting for one.
#include "define/define.hpp"

#include "catalog/tables.hpp"
#include "pg/user_sql.hpp"
#include "unit/model.hpp"

namespace lu::define {
namespace {

using catalog::table_label;

template <typename Check>
void set_text(std::string& setting, const std::optional<std::string>& given, Check check) {
  if (given) {
    setting = trimmed(*given).empty() ? "" : check(*given);
  }
}

// Does what needs no source. The spelling of source_table is settled later.
void apply(const PopulationChange& change, const Unit& unit, Population& population) {
  const std::string subject = unit::population_label(unit, population);
  population.owned = change.owned.value_or(population.owned);
  population.local = change.local.value_or(population.local);
  population.mode = change.mode.value_or(population.mode);
  set_text(population.source, change.source, checked_source);
  set_text(population.source_table, change.source_table, trimmed);
  if (change.source_table) {
    population.source_schema.clear();
  }
  set_text(population.filter, change.filter,
           [&](const auto& sql) { return pg::checked_expression(sql, cat("the filter of ", subject)); });
  set_text(population.source_filter, change.source_filter,
           [&](const auto& sql) { return pg::checked_expression(sql, cat("the source_filter of ", subject)); });
  set_text(population.query, change.query,
           [&](const auto& sql) { return pg::checked_select(sql, cat("the query of ", subject)); });
  if (population.freshness && change.freshness.clears(*population.freshness)) {
    population.freshness.reset();
  }
  if (!change.freshness.is_empty()) {
    population.freshness = changed_freshness(population.freshness.value_or(unit.freshness), change.freshness, subject);
  }
}

void check_settings(const Unit& unit, const Population& population, const TableDef& target) {
  const auto refuse = [&](std::string_view problem, std::string hint) {
    throw Error(sqlstate::invalid_definition, cat(unit::population_label(unit, population), " ", problem))
        .with_hint(std::move(hint));
  };
  if (population.local && population.query.empty()) {
    refuse("is local, but has no query", "Give the SELECT to run in this database as query.");
  }
  if (population.local && !population.source.empty()) {
    refuse("cannot be local and have a source", "Leave one out. In lu.alter_population, source => '' clears it.");
  }
  if (!population.query.empty() && !population.source_table.empty()) {
    refuse("cannot have both a query and a source_table", "Leave one out. In lu.alter_population, '' clears either.");
  }
  if (!population.adds_rows() && target.keys.empty()) {
    refuse(cat("cannot update or delete rows of ", target.label, ", which has no key"),
           "Give the table a primary key, or use mode 'upsert'.");
  }
}

void check_reading(Edit& edit, Population& population, const std::optional<std::string>& source_table) {
  if (source_table && !population.source_table.empty()) {
    set_source_names(edit.unit, population, edit.tables[population.target], std::nullopt, source_table);
  }
  check_on_sources(edit.unit, {population}, edit.tables);
  if (!population.filter.empty()) {
    const std::string line =
        cat("the filter of ", unit::population_label(edit.unit, population), ", on the local table");
    const pg::ErrorContext context(line);
    pg::compile_row_expression(population.target, population.filter, BOOLOID, -1);
  }
}

bool reads_the_same(Population left, const Population& right) {
  left.freshness = right.freshness;
  left.owned = right.owned;
  return left == right;
}

}  // namespace

Population checked_population(const Unit& unit, const NewPopulation& request, LockedTables& tables) {
  Population population;
  population.name = checked_new_name(request.name, "population");
  population.target = tables[request.target].oid;
  plan::check_name_is_free(unit, population.name);
  apply(request.settings, unit, population);
  if (request.settings.query && population.query.empty()) {
    throw Error(sqlstate::syntax_error, cat("the query of ", unit::population_label(unit, population), " is empty"))
        .with_hint("Write one SELECT, or leave query out to read the source's table.");
  }
  check_settings(unit, population, tables[population.target]);
  if (request.link.parent != InvalidOid) {
    plan::set_link(population, resolve_link(unit, population, request.link, tables));
  } else if (request.link.columns || request.link.parent_columns) {
    throw Error(sqlstate::invalid_definition,
                cat(unit::population_label(unit, population), " has link columns but no parent"))
        .with_hint("Give the parent table too. A root population is restricted by the unit's id column.");
  }
  return population;
}

void add_population(std::string_view unit_name, const NewPopulation& request) {
  edit_unit(unit_name, [&](Edit& edit) {
    plan::add_population(edit.unit, checked_population(edit.unit, request, edit.tables), request.order, table_label);
    check_reading(edit, edit.unit.populations.back(), request.settings.source_table);
  });
}

void alter_population(std::string_view unit_name, std::string_view name, const PopulationChange& change) {
  edit_unit(unit_name, [&](Edit& edit) {
    const Population before = plan::find_population(edit.unit, name);
    Population population = before;
    apply(change, edit.unit, population);
    check_settings(edit.unit, population, edit.tables[population.target]);
    plan::replace_population(edit.unit, population, "alter", table_label);
    if (!reads_the_same(population, before)) {
      check_reading(edit, population, change.source_table);
      plan::replace_population(edit.unit, population, "alter", table_label);
    }
  });
}

void drop_population(std::string_view unit_name, std::string_view name) {
  edit_unit(unit_name, [&](Edit& edit) { plan::drop_population(edit.unit, name, table_label); });
}

void set_enabled(std::string_view unit_name, std::string_view name, bool enabled) {
  edit_unit(unit_name, [&](Edit& edit) {
    Population population = plan::find_population(edit.unit, name);
    population.enabled = enabled;
    plan::replace_population(edit.unit, population, enabled ? "enable" : "disable", table_label);
  });
}

std::vector<plan::Move> link_population(std::string_view unit_name, std::string_view name, const LinkRequest& link) {
  std::vector<plan::Move> moves;
  edit_unit(unit_name, [&](Edit& edit) {
    const plan::Link resolved = resolve_link(edit.unit, plan::find_population(edit.unit, name), link, edit.tables);
    moves = plan::link_population(edit.unit, name, resolved, table_label);
    check_on_sources(edit.unit, {plan::find_population(edit.unit, name)}, edit.tables);
  });
  return moves;
}

std::vector<plan::Move> set_order(std::string_view unit_name, std::string_view name, std::int64_t order) {
  std::vector<plan::Move> moves;
  edit_unit(unit_name, [&](Edit& edit) { moves = plan::set_order(edit.unit, name, order, table_label); });
  return moves;
}

}  // namespace lu::define
