#include "plan/mysql_blueprint.hpp"

#include "plan/mysql_names.hpp"

namespace lu::plan {

NewColumn* TableTranslation::column(const std::string& raw) {
  const MysqlColumn* const found = source().find(raw);
  return found == nullptr ? nullptr : &table.columns[found - source().columns.data()];
}

ExpressionScope TableTranslation::scope(bool sees_generated_columns) {
  const auto find = [this, sees_generated_columns](const std::string& raw) -> std::optional<Expression> {
    const NewColumn* const found = column(raw);
    if (found == nullptr || (!sees_generated_columns && !source_of(*found).generation.empty())) {
      return std::nullopt;
    }
    const MysqlColumn& there = source_of(*found);
    // A zero date is NULL here.
    return Expression{.sql = found->name_sql,
                      .sort = found->type.sort,
                      .ignores_case = there.ignores_case,
                      .is_exact = !there.is_date() && found->type.sort != Sort::floating};
  };
  return {find, whole.facts.evaluates};
}

Blueprint translate_tables(const std::vector<ChosenTable>& tables,
                           std::map<std::string, std::set<std::string>> table_names, Casts& casts,
                           const LocalFacts& facts) {
  Translation whole{facts, std::move(table_names)};
  Blueprint& blueprint = whole.blueprint;
  std::deque<TableTranslation> all;
  for (const ChosenTable& chosen : tables) {
    const NewTable table{chosen.schema, chosen.name, whole.qualified(chosen.schema, chosen.name),
                         chosen.definition.comment};
    all.push_back({whole, chosen, table});
    whole.by_raw_name[{chosen.raw_database, chosen.raw_name}] = &all.back();
    choose_types(all.back(), casts);
    for (const MysqlIndex& index : chosen.definition.indexes) {
      ++whole.index_names[{chosen.schema, folded_name(index.name)}];
    }
    if (chosen.name != in_lower_case(chosen.raw_name)) {
      blueprint.omissions.add("Renamed", cat(chosen.raw_name, " to ", table.name_sql));
    }
    if (chosen.definition.is_partitioned) {
      blueprint.omissions.add("The partitioning of", table.name_sql);
    }
    if (chosen.definition.has_history) {
      blueprint.omissions.add("The history of", table.name_sql);
    }
  }
  follow_parent_types(all);
  for (const auto step : {complete_columns, add_indexes, add_checks, add_foreign_keys}) {
    std::ranges::for_each(all, step);
  }
  std::set<std::string> used_types;
  for (TableTranslation& one : all) {
    for (const NewColumn& column : one.table.columns) {
      used_types.insert(column.type.sql);
    }
    blueprint.tables.push_back(std::move(one.table));
  }
  std::erase_if(blueprint.enums, [&](const NewEnum& type) { return !used_types.contains(type.name_sql); });
  return std::move(blueprint);
}

}  // namespace lu::plan
