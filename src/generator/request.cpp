// Reads the `counts` and the `expressions` of a call.
#include "generator/recipe.hpp"

#include "catalog/names.hpp"
#include "generator/generate.hpp"
#include "pg/user_sql.hpp"

namespace lu::generator {
namespace {

constexpr int64 max_children = 1'000'000;

std::vector<pg::Row> entries(const pg::Value& object, std::string_view argument, const char* sql) {
  if (!object.is_null() && !object.text().starts_with('{')) {
    throw Error(sqlstate::invalid_parameter, cat(argument, " must be a JSON object"))
        .with_hint(R"(As in counts => '{"orders": [2, 5]}', expressions => '{"orders.total": "100"}'.)");
  }
  return ask_catalogs(sql, {object});
}

size_t table_named(const unit::Model& model, const std::string& given) {
  Names names;
  for (const TableDef& table : model.tables) {
    names.push_back(table.name);
  }
  if (const std::string name = match_name(names, given).value_or(""); std::ranges::count(names, name) == 1) {
    return std::ranges::find(names, name) - names.begin();
  }
  const size_t number = model.table_number(catalog::find_table(given));
  if (number == unit::none) {
    throw Error(sqlstate::undefined_table, cat("unit ", in_quotes(model.unit.name), " has no table ", in_quotes(given)))
        .with_hint("The keys of expressions have the form table.column.");
  }
  return number;
}

bool is_link_to_owner(const unit::Model& model, size_t table, const Column& column) {
  return std::ranges::any_of(model.owning_links[table], [&](size_t link) {
    return model.links[link].parent != unit::none && has(positions_of(model.links[link].columns), column.position);
  });
}

}  // namespace

void take_counts(const unit::Model& model, const pg::Value& counts, Recipe& recipe) {
  Names populations;
  for (const unit::Link& link : model.links) {
    populations.push_back(link.parent != unit::none && link.population->owns_rows() ? link.population->name : "");
  }
  for (const pg::Row& row : entries(counts, "counts", R"(
           SELECT key, bounds[1]::bigint, coalesce(bounds[2], bounds[1])::bigint
           FROM jsonb_each_text($1), regexp_match(value, '^ *\[? *(\d{1,9})(?:, *(\d{1,9}))? *\]? *$') AS bounds)")) {
    const std::string name = match_name(populations, row[0].text()).value_or("");
    if (name.empty() || row[1].is_null() || row[1].integer() > row[2].integer() || row[2].integer() > max_children) {
      Names known = populations;
      std::erase(known, "");
      throw Error(sqlstate::invalid_parameter,
                  cat(name.empty() ? "counts names no owned child population: " : "invalid count for population ",
                      in_quotes(row[0].text())))
          .with_hint(cat("Give a number up to ", max_children, ", or [least, most], for ", short_list(known), "."));
    }
    recipe.counts[std::ranges::find(populations, name) - populations.begin()] = {row[1].integer(), row[2].integer(),
                                                                                 true};
  }
}

std::vector<ColumnExpression> read_expressions(const unit::Model& model, const pg::Value& expressions) {
  std::vector<ColumnExpression> read;
  for (const pg::Row& row :
       entries(expressions, "expressions", "SELECT key, coalesce(value, 'NULL') FROM jsonb_each_text($1)")) {
    const std::string name = row[0].text();
    const size_t dot = name.rfind('.');
    const size_t table = dot == std::string::npos ? model.root : table_named(model, name.substr(0, dot));
    const Column& column = catalog::find_column(model.tables[table], name.substr(dot + 1), "an expression");
    const std::string label = cat("column ", in_quotes(column.name), " of table ", model.tables[table].label);
    const std::string line = cat("the expression for ", label);
    read.push_back({table, &column, label, pg::checked_expression(row[1].text(), line)});
  }
  return read;
}

void take_expressions(const unit::Model& model, const pg::Value& expressions, Recipe& recipe) {
  for (const auto& [number, named, label, sql] : read_expressions(model, expressions)) {
    TableRecipe& table = recipe.tables[number];
    const Column& column = *named;
    if (column.generated || is_link_to_owner(model, number, column)) {
      throw Error(sqlstate::invalid_parameter, cat(label, " cannot have an expression"))
          .with_hint("It is generated, or takes its value from the row's parent.");
    }
    const std::string line = cat("the expression for ", label);
    const pg::ErrorContext context(line);
    Expr* const expression = pg::compile_row_expression(table.table.oid, sql, column.type, column.typmod);
    table.columns[column.position].computed.emplace(expression, table.local.layout());
    table.columns[column.position].start = ColumnRecipe::Start::computed;
    table.has_chance = table.has_chance || pg::call(contain_volatile_functions, reinterpret_cast<Node*>(expression));
  }
}

Error needs_expression(std::string_view sqlstate, std::string problem, const TableDef& table, const Names& columns) {
  Error error = Error(sqlstate, cat("no row of table ", table.label, " can be generated"))
                    .with_detail(std::move(problem))
                    .with_hint("Give its population a count of 0.");
  if (!columns.empty()) {
    error.message = cat("column ", join(columns, " or ", in_quotes), " of table ", table.label,
                        " needs an expression to be generated");
    error.hint = cat("Give it one, as in expressions => '{\"", table.name, ".", columns.front(), "\": \"...\"}'.");
    error.column = columns.front();
  }
  error.schema = table.schema;
  error.table = table.name;
  return error;
}

}  // namespace lu::generator
