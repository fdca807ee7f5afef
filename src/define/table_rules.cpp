// A rule belongs to a table and not to a population, so it also holds for the links that come later. A table without
// any has no entry, so that equal definitions compare equal.
#include "define/table_rules.hpp"

#include "catalog/names.hpp"
#include "catalog/table_rules.hpp"
#include "catalog/tables.hpp"
#include "pg/user_sql.hpp"
#include "plan/table_rules.hpp"
#include "unit/model.hpp"
#include "unit/table_rules.hpp"

namespace lu::define {
namespace {

void forget_empty_rules(Unit& unit) {
  std::erase_if(unit.table_rules, [](const auto& entry) { return entry.second == TableRule{}; });
}

// Returns the table with its inheritance children.
std::vector<Oid> family_in_unit(const Unit& unit, const TableDef& table) {
  std::vector<Oid> family = catalog::with_heirs(table.oid);
  const plan::TableOrders filled = plan::table_orders(unit);
  if (std::ranges::none_of(family, [&](Oid member) { return filled.contains(member); })) {
    throw Error(sqlstate::undefined_object, cat("table ", table.label, " is not in unit ", in_quotes(unit.name)))
        .with_hint(cat("lu.why(", sql_literal(unit.name), ", ", sql_literal(table.label), ") says why."));
  }
  return family;
}

std::string checked_table_filter(const TableDef& table, const std::string& given) {
  return trimmed(given).empty() ? "" : pg::checked_expression(given, cat("the source_filter of table ", table.label));
}

// A referenced population stands in for the owned ones that may come to read the same source table.
void check_filters_on_sources(const Unit& unit, LockedTables& tables) {
  std::vector<Population> filtered;
  for (Population population : unit.populations) {
    if (population.enabled && (population.owns_rows() || (population.adds_rows() && population.query.empty()))) {
      population.source_filter = unit::table_filter(unit, population.target);
      if (!population.source_filter.empty()) {
        filtered.push_back(std::move(population));
      }
    }
  }
  if (!filtered.empty()) {
    check_on_sources(unit, filtered, tables);
  }
}

void check_whole_tables_on_sources(Unit unit, LockedTables& tables) {
  const std::ptrdiff_t stored = std::ssize(unit.populations);
  unit::add_whole_tables(unit);
  const std::vector<Population> added(unit.populations.begin() + stored, unit.populations.end());
  const source::TableDefs shapes = describe_populations(unit, added, tables);
  for (size_t i = 0; i < added.size(); ++i) {
    try {
      unit::check_shape(unit, added[i], tables[added[i].target], *shapes[i]);
    } catch (Error& error) {
      throw std::move(error).with_hint("The source must have each whole table, and the tables that its keys lead to.");
    }
  }
}

// Makes the owned links that the choice allows and that were dropped, and the referenced links that take the place of
// the others.
void discover_owning_links(Edit& edit, const std::vector<Oid>& family) {
  const plan::Schema schema = catalog::read_schema_of(edit.unit);
  const std::vector<plan::Key> keys = plan::effective_keys(schema);
  const std::set<plan::Link> overruled = plan::overruled_links(edit.unit, schema);
  std::set<plan::Link> wanted = plan::links_needed_by(family, keys);
  for (const plan::Key& key : keys) {
    const plan::Link link = key.link.canonical();
    const auto follows_it = [&](const Population& population) { return plan::link_of(population).canonical() == link; };
    if (std::ranges::count(family, link.target) > 0 && !overruled.contains(link) &&
        std::ranges::none_of(edit.unit.populations, follows_it)) {
      edit.discovered.erase(link);
      wanted.insert(link);
    }
  }
  discover_links(edit, [&](const plan::Link& link) { return wanted.contains(link.canonical()); });
}

Error cannot_own(const Unit& before, const TableDef& table, const Names& key) {
  std::set<std::string> choices;
  for (const Population& population : before.populations) {
    if (population.target == table.oid && plan::is_overruled(population, key)) {
      choices.insert(cat("(", join(population.columns), ")"));
    }
  }
  return Error(sqlstate::invalid_parameter,
               cat("unit ", in_quotes(before.name), " cannot own table ", table.label, " by (", join(key), ")"))
      .with_detail("No owned link leads to the table by these columns from another table of the unit.")
      .with_hint(choices.empty() ? "Add such a link with lu.add_population first."
                                 : cat("Choose ", join(choices, " or "), ", or add a link with lu.add_population."));
}

void drop_overruled_populations(Unit& unit, const TableDef& table, const std::vector<Oid>& family, const Names& key) {
  const Unit before = unit;
  std::erase_if(unit.populations, [&](const Population& population) {
    return std::ranges::count(family, population.target) > 0 && plan::is_overruled(population, key);
  });
  const std::set<Oid> owned = plan::owned_tables(unit);
  if (table.oid == unit.root || !owned.contains(table.oid) || owned != plan::owned_tables(before)) {
    throw cannot_own(before, table, key);
  }
  plan::remove_tables(unit, {});  // raises the orders that rested on a dropped link
}

}  // namespace

void filter_table(std::string_view unit_name, Oid table, const std::string& source_filter) {
  edit_unit(unit_name, [&](Edit& edit) {
    Unit& unit = edit.unit;
    const TableDef& target = edit.tables[table];
    const std::string filter = checked_table_filter(target, source_filter);
    unit.table_rules[table].source_filter = filter;
    forget_empty_rules(unit);
    if (filter.empty()) {
      return;
    }
    const std::vector<Oid> family = family_in_unit(unit, target);
    check_filters_on_sources(unit, edit.tables);
    const std::set<Oid> owned = plan::owned_tables(unit);
    if (std::ranges::none_of(family, [&](Oid member) { return owned.contains(member); })) {
      pg::report(NOTICE,
                 Error(sqlstate::success, cat("unit ", in_quotes(unit.name), " owns no rows of table ", target.label))
                     .with_detail("The filter limits owned rows. Referenced rows arrive wherever a key needs them."));
    }
  });
}

Unit choose_owner(std::string_view unit_name, Oid table, const Names& columns) {
  return edit_unit(unit_name, [&](Edit& edit) {
    Unit& unit = edit.unit;
    const TableDef& target = edit.tables[table];
    const std::vector<Oid> family = columns.empty() ? catalog::with_heirs(table) : family_in_unit(unit, target);
    Names key;
    for (const std::string& column : columns) {
      key.push_back(catalog::find_column(target, column, cat("the owning key in unit ", in_quotes(unit.name))).name);
    }
    for (const Oid member : family) {
      unit.table_rules[member].owning_key = member == table ? key : Names{};
    }
    forget_empty_rules(unit);
    discover_owning_links(edit, family);
    if (!key.empty()) {
      drop_overruled_populations(unit, target, family, key);
    }
  });
}

void set_whole_tables(Unit& unit, const std::vector<Oid>& whole, LockedTables& tables) {
  tables.read(whole);
  for (auto& [table, rule] : unit.table_rules) {
    rule.is_whole = false;
  }
  for (const Oid table : whole) {
    unit.table_rules[table].is_whole = true;
  }
  forget_empty_rules(unit);
}

void set_table_rules(Unit& unit, const std::map<Oid, TableRule>& rules, LockedTables& tables) {
  unit.table_rules = rules;
  for (auto& [table, rule] : unit.table_rules) {
    rule.source_filter = checked_table_filter(tables[table], rule.source_filter);
  }
  forget_empty_rules(unit);
}

void check_rules_on_sources(const Unit& unit, LockedTables& tables) {
  if (!unit.table_rules.empty()) {
    check_filters_on_sources(unit, tables);
  }
  if (unit::has_whole_tables(unit)) {
    check_whole_tables_on_sources(unit, tables);
  }
}

}  // namespace lu::define
