#include "catalog/table_rules.hpp"

#include "catalog/definitions.hpp"
#include "catalog/extension_schema.hpp"
#include "catalog/table_pattern.hpp"
#include "catalog/tables.hpp"

namespace lu::catalog {

bool has_table_rules() { return table_in_our_schema("table_rule_definition") != InvalidOid; }

void read_table_rules(Unit& unit, Snapshot snapshot) {
  if (!has_table_rules()) {
    return;
  }
  for (const pg::Row& row : pg::query(R"(
           SELECT target, source_filter, owning_key, whole FROM lu.table_rule_definition WHERE unit = $1
           UNION ALL SELECT NULL, pattern, NULL, NULL FROM lu.excluded_pattern WHERE unit = $1)",
                                      {pg::Value::of(unit.name)}, snapshot)) {
    if (row[0].is_null()) {
      unit.excluded_patterns.push_back(row[1].text());
    } else {
      unit.table_rules[row[0].oid()] = {row[1].text(), row[2].texts(), row[3].boolean()};
    }
  }
  std::ranges::sort(unit.excluded_patterns);
}

void save_table_rules(const Unit& stored, const Unit& edited) {
  if (stored.table_rules == edited.table_rules && stored.excluded_patterns == edited.excluded_patterns) {
    return;
  }
  check_schema();
  const pg::Value name = pg::Value::of(edited.name);
  pg::query("DELETE FROM lu.excluded_pattern WHERE unit = $1", {name});
  pg::query("INSERT INTO lu.excluded_pattern SELECT $1, unnest($2)", {name, pg::Value::of(edited.excluded_patterns)});
  pg::query("DELETE FROM lu.table_rule_definition WHERE unit = $1", {name});
  pg::KeptStatement insert("INSERT INTO lu.table_rule_definition VALUES ($1, $2, $3, $4, $5)");
  for (const auto& [table, rule] : edited.table_rules) {
    insert.run({name, pg::Value::of(table), pg::Value::text_or_null(rule.source_filter), pg::Value::of(rule.owning_key),
                pg::Value::of(rule.is_whole)});
  }
}

std::vector<Oid> with_heirs(Oid table) {
  std::vector<Oid> family = inheritance_children(table);
  family.insert(family.begin(), table);
  return family;
}

std::set<Oid> all_whole_tables() {
  check_schema();
  const AsExtensionOwner as_owner;
  std::set<Oid> tables;
  for (const pg::Row& row :
       pg::query("SELECT target FROM lu.table_rule_definition WHERE whole", {}, pg::HeldSnapshot::latest().get())) {
    const std::vector<Oid> family = with_heirs(row[0].oid());
    tables.insert(family.begin(), family.end());
  }
  return tables;
}

bool is_matched(const Names& patterns, Oid table) {
  if (patterns.empty()) {
    return false;
  }
  std::vector<Oid> line = ancestors_by_inheritance(table);
  line.push_back(table);
  return std::ranges::any_of(line, [&](Oid member) {
    const char* const schema = pg::call(get_namespace_name, pg::call(get_rel_namespace, member));
    return schema != nullptr && std::ranges::any_of(patterns, [&](const std::string& pattern) {
             return TablePattern(pattern).matches(schema, relation_name(member));
           });
  });
}

plan::Schema read_schema_of(const Unit& unit) {
  std::vector<Oid> tables = unit.excluded;
  for (const Population& population : unit.populations) {
    tables.push_back(population.target);
  }
  return read_schema(tables);
}

Unit with_patterns_resolved(Unit unit, const plan::Schema& schema) {
  for (const auto& [table, names] : schema.tables) {
    if (names.partition_root == InvalidOid && is_matched(unit.excluded_patterns, table)) {
      unit.excluded.push_back(table);
    }
  }
  return unit;
}

}  // namespace lu::catalog
