// What an edit asks the sources. No row is read.
//
// The answers are never remembered ones: the user may just have changed the source to make this edit possible.
#include "define/edit.hpp"

#include "catalog/declared_keys.hpp"
#include "catalog/names.hpp"
#include "pg/user_sql.hpp"
#include "source/dialect.hpp"
#include "unit/model.hpp"

namespace lu::define {
namespace {

struct Question {
  std::string source;
  source::Origin origin;
};

source::TableDefs ask(const std::vector<Question>& questions, const std::string& search_path) {
  std::map<std::string, std::vector<size_t>> by_source;
  for (size_t i = 0; i < questions.size(); ++i) {
    by_source[questions[i].source].push_back(i);
  }
  source::forget_tables();
  source::TableDefs shapes(questions.size());
  for (const auto& [source, indexes] : by_source) {
    std::vector<source::Origin> origins;
    for (const size_t index : indexes) {
      origins.push_back(questions[index].origin);
    }
    const source::TableDefs answers = unit::find_source(source)->describe(origins, search_path, false);
    for (size_t i = 0; i < indexes.size(); ++i) {
      shapes[indexes[i]] = answers.at(i);
    }
  }
  return shapes;
}

void check_returns_key(const Unit& unit, const Population& population, const TableDef& target, const TableDef& shape) {
  if (population.adds_rows() || target.keys.empty()) {
    return;
  }
  for (const std::string& column : target.keys.front()) {
    if (shape.find(column) == nullptr) {
      throw Error(sqlstate::undefined_column,
                  cat(unit::population_label(unit, population), " does not return key column ", in_quotes(column)))
          .with_hint(cat("Modes 'update' and 'delete' find the rows of ", target.label, " by (",
                         join(target.keys.front()), ")."));
    }
  }
}

// It selects no column, since the source's role may lack the right to read some.
Question question_about_filters(const Unit& unit, const Population& population, const TableDef& target,
                                const TableDef& shape) {
  const auto condition = [](const std::string& sql) { return sql.empty() ? "true" : pg::parenthesized(sql); };
  return {unit::source_name(unit, population),
          {.schema = {},
           .table = {},
           .query = cat("SELECT true AS matches FROM ", shape.from_sql, " AS ", sql_name(target.name), " WHERE ",
                        condition(population.filter), " AND ", condition(population.source_filter)),
           .context = unit::population_label(unit, population)}};
}

}  // namespace

std::string checked_source(std::string_view given) {
  return source::find_source(catalog::server_name(given))->server.name;
}

source::TableDefs describe_populations(const Unit& unit, const std::vector<Population>& populations,
                                       LockedTables& tables) {
  std::vector<Question> questions;
  questions.reserve(populations.size());
  for (const Population& population : populations) {
    questions.push_back(
        {unit::source_name(unit, population), unit::origin_of(unit, population, tables[population.target])});
  }
  return ask(questions, unit.search_path);
}

void check_on_sources(const Unit& unit, const std::vector<Population>& populations, LockedTables& tables) {
  const source::TableDefs shapes = describe_populations(unit, populations, tables);
  std::vector<Question> filters;
  for (size_t i = 0; i < populations.size(); ++i) {
    const Population& population = populations[i];
    const TableDef& target = tables[population.target];
    unit::check_shape(unit, population, target, *shapes[i]);
    check_returns_key(unit, population, target, *shapes[i]);
    Names conditions{population.filter, population.source_filter};
    std::erase(conditions, "");
    if (!conditions.empty() && shapes[i]->dialect != nullptr) {
      const std::string label = unit::population_label(unit, population);
      const pg::ErrorContext context(label);
      const pg::RunAs owner(GetUserId(), unit.search_path);
      shapes[i]->dialect->check_filters(*shapes[i], target, conditions);
    } else if (!conditions.empty()) {
      filters.push_back(question_about_filters(unit, population, target, *shapes[i]));
    }
  }
  ask(filters, unit.search_path);
  for (size_t i = 0; i < populations.size(); ++i) {
    warn_if_unindexed(unit, populations[i], *shapes[i]);
  }
}

void warn_if_unindexed(const Unit& unit, const Population& population, const TableDef& shape) {
  constexpr double large_table_rows = 50'000;
  const Names columns = unit::link_columns(unit, population);
  const auto is_indexed_by_filter = [&](const catalog::DeclaredKey& key) {
    return key.columns == columns && !key.has_array && shape.indexes_any(catalog::filter_columns(key));
  };
  if (shape.is_table && shape.estimated_rows >= large_table_rows && !shape.indexes_any(columns) &&
      std::ranges::none_of(catalog::declared_keys_from({&population.target, 1}), is_indexed_by_filter)) {
    pg::report(WARNING,
               Error(sqlstate::warning,
                     cat("source table ", shape.from_sql, " is large and has no index on (", join(columns), ")"))
                   .with_detail(cat("Every sync will scan it for ", unit::population_label(unit, population), "."))
                   .with_hint(cat("On server ", in_quotes(unit::source_name(unit, population)), ", run CREATE INDEX ",
                                  shape.dialect == nullptr ? "CONCURRENTLY" : columns.front(), " ON ", shape.from_sql,
                                  " (", join(columns, ", ", pg::identifier), ").")));
  }
}

void set_source_names(Unit& unit, Population& population, const TableDef& target,
                      const std::optional<std::string>& unit_schema, const std::optional<std::string>& source_table) {
  const Names schemas = unit_schema ? spellings(*unit_schema) : Names{unit.source_schema};
  std::vector<catalog::QualifiedName> tables{{population.source_schema, population.source_table}};
  if (source_table) {
    tables = catalog::table_spellings(*source_table);
    std::ranges::reverse(tables);
  }
  const auto try_spelling = [&](size_t number) {
    unit.source_schema = schemas[number / tables.size()];
    population.source_schema = tables[number % tables.size()].schema;
    population.source_table = tables[number % tables.size()].name;
  };
  std::vector<Question> questions;
  for (size_t number = 0; number < schemas.size() * tables.size(); ++number) {
    try_spelling(number);
    questions.push_back({unit::source_name(unit, population), unit::origin_of(unit, population, target)});
  }
  if (questions.size() > 1) {
    const source::TableDefs shapes = ask(questions, unit.search_path);
    if (const auto found = std::ranges::find(shapes, true, &TableDef::exists); found != shapes.end()) {
      try_spelling(found - shapes.begin());
    }
  }
}

}  // namespace lu::define
