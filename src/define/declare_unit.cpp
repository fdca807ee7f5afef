// Makes a unit what a whole definition says, whether or not it exists.
//
// Declaring a unit as it is changes nothing, so its instances stay fresh. The root and the id column never change.
#include "define/define.hpp"

#include "catalog/names.hpp"
#include "catalog/tables.hpp"
#include "define/table_rules.hpp"
#include "pg/user_sql.hpp"

namespace lu::define {
namespace {

Population declared_population(const Unit& unit, const DeclaredPopulation& declared, const plan::Attempt& attempt,
                               LockedTables& tables) {
  NewPopulation request = declared.request;
  request.settings.source_table = declared.source_table;
  Population population = checked_population(unit, request, tables);
  population.source_schema = declared.source_schema;
  population.source_table = declared.source_table;
  population.enabled = declared.enabled;
  population.order = plan::checked_order(request.order.value_or(0), attempt);
  if (!population.filter.empty()) {
    pg::compile_row_expression(population.target, population.filter, BOOLOID, -1);
  }
  return population;
}

// A population that stays keeps its number, and with it what its instances know of their last syncs.
void keep_identity(const Unit& before, Population& population) {
  const auto same = std::ranges::find(before.populations, population.name, &Population::name);
  if (same != before.populations.end() && same->target == population.target) {
    population.id = same->id;
    population.linked_revision = same->linked_revision;
  }
}

void apply_declaration(const Declaration& declaration, Edit& edit) {
  Unit& unit = edit.unit;
  const Unit before = unit;
  const plan::Attempt attempt{cat("cannot define unit ", in_quotes(unit.name)), {}, catalog::table_label};
  unit.source = checked_source(declaration.unit.source);
  unit.source_schema = declaration.unit.source_schema.value_or("");
  unit.search_path = catalog::resolved_search_path(declaration.search_path, unit.owner);
  unit.runners = declaration.runners;
  unit.populations.clear();
  edit.discovered.clear();
  const pg::RunAs under_new_path(unit.owner, unit.search_path);
  for (const DeclaredPopulation& declared : declaration.populations) {
    Population& population = unit.populations.emplace_back(declared_population(unit, declared, attempt, edit.tables));
    keep_identity(before, population);
    if (!population.is_root()) {
      edit.discovered.insert(plan::link_of(population).canonical());
    }
  }
  for (const plan::Link& link : declaration.dropped_links) {
    edit.discovered.insert(link.canonical());
  }
  std::ranges::stable_sort(unit.populations, {}, [&](const Population& population) {
    return std::ranges::find(before.populations, population.id, &Population::id) - before.populations.begin();
  });
  plan::check_rules(unit, attempt);
  std::vector<Population> enabled;
  std::ranges::copy_if(unit.populations, std::back_inserter(enabled), &Population::enabled);
  check_on_sources(unit, enabled, edit.tables);
  set_table_rules(unit, declaration.table_rules, edit.tables);
  check_rules_on_sources(unit, edit.tables);
}

}  // namespace

void declare_unit(const Declaration& declaration) {
  const std::string name = checked_new_name(declaration.unit.name, "unit");
  if (!catalog::read_definition(name)) {
    create_unit(declaration.unit, [&](Edit& edit) { apply_declaration(declaration, edit); });
    return;
  }
  edit_unit(name, [&](Edit& edit) {
    const Unit& unit = edit.unit;
    const std::string given = declaration.unit.id_column.value_or("");
    if (unit.root != declaration.unit.root ||
        (unit.id_columns != Names{given} && unit.id_columns != catalog::parse_id_columns(given))) {
      throw Error(sqlstate::wrong_state, cat("unit ", in_quotes(name), " has another root or id column"))
          .with_detail(cat("Its instances are named by ", catalog::table_label(unit.root), ".",
                           catalog::id_columns_text(unit.id_columns), "."))
          .with_hint("Remove it with lu.drop_unit first.");
    }
    apply_declaration(declaration, edit);
  });
}

}  // namespace lu::define
