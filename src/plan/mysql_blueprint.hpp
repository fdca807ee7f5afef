// Decides what MySQL's tables become here. Whatever cannot be carried over is among the blueprint's omissions.
#pragma once

#include "plan/blueprint.hpp"
#include "plan/mysql_expression.hpp"

namespace lu::plan {

struct ChosenTable {
  std::string raw_database;
  std::string raw_name;
  std::string schema;  // here, like the next
  std::string name;
  MysqlTable definition = {};
};

// What only this server knows.
struct LocalFacts {
  std::function<std::string(const std::string& name)> quote;  // where needed
  std::function<bool(const std::string& sql)> evaluates;      // see ExpressionScope
  // The table of the index with this name. It is empty for any other relation, and nothing if the name is free.
  std::function<std::optional<std::string>(const std::string& schema, const std::string& name)> table_of_index;
  std::string geometry = {};  // PostGIS's type, if that is installed
};

// `table_names` has the local names of all the source's tables by schema, also of those that are not chosen.
Blueprint translate_tables(const std::vector<ChosenTable>& tables,
                           std::map<std::string, std::set<std::string>> table_names, Casts& casts,
                           const LocalFacts& facts);

// The rest is shared by mysql_blueprint.cpp, mysql_columns.cpp and mysql_keys.cpp.

struct TableTranslation;

struct Translation {
  [[nodiscard]] std::string qualified(const std::string& schema, const std::string& name) const {
    return cat(facts.quote(schema), ".", facts.quote(name));
  }

  const LocalFacts& facts;
  std::map<std::string, std::set<std::string>> taken;                   // by schema: the names of relations and types
  std::map<std::pair<std::string, std::string>, int> index_names = {};  // how many of a schema's have each
  std::map<std::pair<std::string, std::string>, TableTranslation*> by_raw_name = {};
  Blueprint blueprint = {};
};

struct TableTranslation {
  [[nodiscard]] const MysqlTable& source() const { return chosen.definition; }
  // Takes the source's name. Null if there is none, as for the hidden end of a row's history.
  [[nodiscard]] NewColumn* column(const std::string& raw);
  [[nodiscard]] const MysqlColumn& source_of(const NewColumn& column) const {
    return source().columns[&column - table.columns.data()];
  }
  [[nodiscard]] std::string label(const std::string& part) const { return cat(table.name_sql, ".", part); }
  // A generated column cannot be computed from another.
  [[nodiscard]] ExpressionScope scope(bool sees_generated_columns = true);

  Translation& whole;
  const ChosenTable& chosen;
  NewTable table;
  std::set<const NewColumn*> settled = {};  // whose type a foreign key does not change
  std::set<std::string> constraint_names = {};
};

// In mysql_columns.cpp, in this order.

void choose_types(TableTranslation& table, Casts& casts);
void complete_columns(TableTranslation& table);

// In mysql_keys.cpp.

// Between the two above. PostgreSQL compares fewer pairs of types in a key than the defaults would give.
void follow_parent_types(std::deque<TableTranslation>& tables);
void add_indexes(TableTranslation& table);
void add_checks(TableTranslation& table);
// After the indexes of all tables.
void add_foreign_keys(TableTranslation& table);

}  // namespace lu::plan
