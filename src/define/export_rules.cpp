// Writes the statements for the rules that belong to tables and not to a unit: keys, skips, masks and guards.
//
// Equal rules give equal scripts on any server, so nothing is ordered by OIDs or by age. No script holds a key.
#include "define/script.hpp"

#include "catalog/declared_keys.hpp"
#include "catalog/matches.hpp"
#include "catalog/tables.hpp"
#include "transform/guard.hpp"
#include "unit/table_rules.hpp"

namespace lu::define {
namespace {

// A rule for a table also reaches its children, so theirs come later.
class ParentsFirst {
 public:
  void add(Oid table, const Call& call) {
    statements_.emplace(-std::ssize(catalog::inheritance_children(table)), call.statement());
  }
  [[nodiscard]] std::string script() const {
    return join(statements_, "", [](const auto& ranked) { return ranked.second; });
  }

 private:
  std::set<std::pair<std::ptrdiff_t, std::string>> statements_;
};

// With those that the tables inherit.
std::string key_statements(const std::set<Oid>& tables) {
  std::vector<Oid> holders(tables.begin(), tables.end());
  for (const Oid table : tables) {
    std::ranges::copy(catalog::ancestors_by_inheritance(table), std::back_inserter(holders));
  }
  std::set<std::string> statements;
  for (const catalog::DeclaredKey& key : catalog::declared_keys_from(holders)) {
    statements.insert(Call("declare_key", {catalog::table_label(key.target)})
                          .texts("columns", key.columns)
                          .text("parent", catalog::table_label(key.parent))
                          .texts("parent_columns", key.parent_columns)
                          .text("filter", key.filter)
                          .raw("owned", key.owned ? "" : "false")
                          .statement());
  }
  return join(statements, "");
}

std::string match_statements(const std::set<Oid>& tables) {
  std::set<std::string> statements;
  for (const auto& [table, columns] : catalog::read_matches(std::vector(tables.begin(), tables.end()))) {
    statements.insert(Call("match_by", {catalog::table_label(table)}).texts("columns", columns).statement());
  }
  return join(statements, "");
}

std::string skip_statements(const std::set<Oid>& tables) {
  ParentsFirst skips;
  for (const SkippedColumn& skipped : catalog::read_skipped_columns(std::vector(tables.begin(), tables.end()))) {
    Call call("skip_column", {catalog::table_label(skipped.table), skipped.column});
    skips.add(skipped.table, call.text("fill", skipped.fill).text("search_path", skipped.search_path));
  }
  return skips.script();
}

std::string mask_statements(const std::set<Oid>& tables) {
  ParentsFirst masks;
  for (const Oid table : tables) {
    for (const transform::Mask& mask : transform::masks_of(table)) {
      const std::string method(transform::method_names.at(static_cast<size_t>(mask.method)));
      Names arguments{catalog::table_label(mask.table), mask.column, method};
      if (const std::optional<std::string> value = value_argument(mask)) {
        arguments.push_back(*value);
      }
      masks.add(table, Call("mask_column", arguments).text("path", mask.path));
    }
  }
  return masks.script();
}

// The first mask passes whatever columns the table has where the script runs, so lu.guard_table then names ours.
std::string guard_statements(const std::set<Oid>& tables) {
  ParentsFirst allowances;
  ParentsFirst guards;
  for (const Oid table : tables) {
    const transform::Guard guard = transform::guard_of(table);
    for (const std::string& column : guard.allowed) {
      allowances.add(table, Call("allow_column", {catalog::table_label(table), column}));
    }
    if (transform::is_guarded(table)) {
      Names columns;
      std::ranges::set_union(guard.known, guard.allowed, std::back_inserter(columns));
      Call call("guard_table", {catalog::table_label(table)});
      guards.add(table, columns.empty() ? call.text("columns", "{}") : call.texts("columns", columns));
    }
  }
  return allowances.script() + guards.script();
}

std::vector<pg::Row> ask_definitions(const char* sql) {
  const catalog::AsExtensionOwner as_owner;
  return pg::query(sql, {}, pg::HeldSnapshot::latest().get());
}

// With the children that inherit some.
std::set<Oid> tables_with_rules() {
  std::set<Oid> tables;
  for (const pg::Row& row : ask_definitions(R"(
           SELECT oid FROM pg_class WHERE NOT relispartition AND oid IN (
               SELECT target FROM lu.skipped_column_definition
               UNION SELECT target FROM lu.key_definition
               UNION SELECT target FROM lu.match_definition
               UNION SELECT target FROM lu.masked_column_definition
               UNION SELECT target FROM lu.allowed_columns))")) {
    tables.insert(row[0].oid());
    std::ranges::copy(catalog::inheritance_children(row[0].oid()), std::inserter(tables, tables.end()));
  }
  return tables;
}

// With a tag that the text does not contain.
std::string dollar_quoted(const std::string& text, std::string tag) {
  while (text.find(cat('$', tag, '$')) != std::string::npos) {
    tag += '_';
  }
  return cat('$', tag, '$', text, '$', tag, '$');
}

}  // namespace

std::set<Oid> tables_of(const Unit& unit) {
  Unit refreshed = unit;
  unit::add_whole_tables(refreshed);
  std::set<Oid> tables;
  for (const auto& [table, order] : plan::table_orders(refreshed)) {
    tables.insert(table);
  }
  return tables;
}

std::string rule_statements(const std::set<Oid>& tables) {
  return cat(key_statements(tables), match_statements(tables), column_rule_statements(tables));
}

std::string column_rule_statements(const std::set<Oid>& tables) {
  return cat(skip_statements(tables), mask_statements(tables), guard_statements(tables));
}

std::string as_one_statement(const std::string& script) {
  return cat("DO ", dollar_quoted(cat(" BEGIN EXECUTE ", dollar_quoted("\n" + script, "lu"), "; END "), "do"), ";\n");
}

std::string export_rules() {
  std::set<Oid> tables = tables_with_rules();
  for (const std::string& name : catalog::unit_names()) {
    std::optional<catalog::Definition> definition = catalog::read_definition(name);
    if (definition && catalog::is_intact(definition->unit)) {
      catalog::forget_dropped_tables(*definition);
      for (const Oid table : tables_of(definition->unit)) {
        tables.erase(table);
      }
    }
  }
  const std::string rules = rule_statements(tables);
  return rules.empty() ? rules : as_one_statement(rules);
}

}  // namespace lu::define
