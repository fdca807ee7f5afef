#include "unit/table_rules.hpp"

#include "catalog/definitions.hpp"
#include "catalog/table_rules.hpp"
#include "catalog/tables.hpp"
#include "pg/user_sql.hpp"
#include "plan/table_rules.hpp"

namespace lu::unit {
namespace {

std::string conjunction(const std::string& left, const std::string& right) {
  return left.empty() || right.empty() ? left + right : cat(pg::parenthesized(left), " AND ", pg::parenthesized(right));
}

std::vector<Oid> whole_tables_of(const Unit& unit) {
  std::set<Oid> tables;
  for (const auto& [table, rule] : unit.table_rules) {
    if (rule.is_whole) {
      const std::vector<Oid> family = catalog::with_heirs(table);
      tables.insert(family.begin(), family.end());
    }
  }
  return {tables.begin(), tables.end()};
}

// It reads the same source table as the table's other populations.
Population whole_population(const Unit& unit, Oid table, const plan::Attempt& attempt) {
  Population population;
  population.name = cat("all of ", catalog::table_label(table));
  population.target = table;
  population.parent = unit.root;
  population.owned = false;
  population.order = plan::checked_order(plan::default_order(plan::table_orders(unit), population), attempt);
  const auto sibling = std::ranges::find_if(unit.populations, [&](const Population& other) {
    return other.target == table && other.adds_rows() && other.query.empty();
  });
  if (sibling != unit.populations.end()) {
    population.source = sibling->source;
    population.source_schema = sibling->source_schema;
    population.source_table = sibling->source_table;
  }
  return population;
}

// As in any discovery, a skipped column is no link.
std::set<plan::Link> readable_links(std::set<plan::Link> links) {
  std::set<Oid> tables;
  for (const plan::Link& link : links) {
    tables.insert({link.target, link.parent});
  }
  for (const SkippedColumn& skipped : catalog::read_skipped_columns(std::vector(tables.begin(), tables.end()))) {
    std::erase_if(links, [&](const plan::Link& link) {
      return (link.target == skipped.table && std::ranges::count(link.columns, skipped.column) > 0) ||
             (link.parent == skipped.table && std::ranges::count(link.parent_columns, skipped.column) > 0);
    });
  }
  return links;
}

}  // namespace

std::string table_filter(const Unit& unit, Oid table) {
  std::vector<Oid> line = catalog::ancestors_by_inheritance(table);
  line.push_back(table);
  std::string filter;
  for (const Oid member : line) {
    if (const auto rule = unit.table_rules.find(member); rule != unit.table_rules.end()) {
      filter = conjunction(filter, rule->second.source_filter);
    }
  }
  return filter;
}

void apply_table_filters(Unit& unit) {
  for (Population& population : unit.populations) {
    if (!unit.table_rules.empty() && population.owns_rows()) {
      population.source_filter = conjunction(population.source_filter, table_filter(unit, population.target));
    }
  }
}

bool has_whole_tables(const Unit& unit) {
  return std::ranges::any_of(unit.table_rules, [](const auto& entry) { return entry.second.is_whole; });
}

void add_whole_tables(Unit& unit) {
  const std::vector<Oid> tables = whole_tables_of(unit);
  if (tables.empty()) {
    return;
  }
  const plan::Attempt attempt{
      cat("cannot keep tables of unit ", in_quotes(unit.name), " whole"), {}, catalog::table_label};
  for (const Oid table : tables) {
    unit.populations.push_back(whole_population(unit, table, attempt));
  }
  const plan::Schema schema = catalog::read_schema_of(unit);
  const std::set<plan::Link> needed = readable_links(plan::links_needed_by(tables, plan::effective_keys(schema)));
  const auto is_needed = [&](const plan::Link& link) { return needed.contains(link.canonical()); };
  // A link that the user has dropped stays away.
  const std::set<plan::Link> made_before =
      catalog::read_definition(unit.name).value_or(catalog::Definition{}).discovered;
  for (plan::Discovered& found : plan::discover(unit, schema, made_before, is_needed, attempt)) {
    unit.populations.push_back(std::move(found.population));
  }
}

}  // namespace lu::unit
