#include "generator/recipe.hpp"

#include "catalog/names.hpp"
#include "pg/user_sql.hpp"

namespace lu::generator {
namespace {

using pg::Value;

constexpr int64 max_children = 1'000'000;

std::vector<pg::Row> ask_catalogs(const std::string& sql, const pg::Row& parameters) {
  pg::LocalSettings settings;
  settings.set("search_path", "pg_catalog, pg_temp");
  settings.set("datestyle", "ISO");
  return pg::query(sql, parameters);
}

// Generated keys are below this. Sequences and most applications never give a negative key, let alone one so low.
int64 key_ceiling(const Column& column) {
  constexpr int64 usual = -1'000'000'000;
  constexpr int64 of_smallint = -10'000;
  if (column.base_type != NUMERICOID) {
    return column.base_type == INT2OID ? of_smallint : usual;
  }
  return std::max(usual, -whole_digits_limit(column) / 10);  // NOLINT(readability-magic-numbers): one digit less
}

class RecipeReader {
 public:
  RecipeReader(const unit::Model& model, write::LocalTarget& store, Recipe& recipe)
      : model_(model), store_(store), recipe_(recipe) {}

  void add_table(size_t number) {
    const TableDef& table = model_.tables[number];
    add_dependencies(number);
    const auto masks = transform::masks_by_column(table);
    for (const Column& column : table.columns) {
      ColumnRecipe& own = recipe_.columns[number].emplace_back();
      own.column = &column;
      describe(number, own);
      judge_uniqueness(number, own);
      if (!own.is_unique && !own.tells_siblings && !own.is_reference && !column.generated) {
        take_steady_default(number, own);
      }
      if (const auto& mask = masks[&column - table.columns.data()]) {
        own.masker = std::make_unique<transform::Masker>(*mask, table, column);
      }
    }
    take_partition_bound(number);
  }

  void take_counts(const Value& counts) {
    Names populations;
    for (const unit::Link& link : model_.links) {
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
      recipe_.counts[std::ranges::find(populations, name) - populations.begin()] = {row[1].integer(), row[2].integer()};
    }
  }

  void take_expressions(const Value& expressions) {
    for (const pg::Row& row :
         entries(expressions, "expressions", "SELECT key, coalesce(value, 'NULL') FROM jsonb_each_text($1)")) {
      const std::string name = row[0].text();
      const size_t dot = name.rfind('.');
      const size_t number = dot == std::string::npos ? model_.root : table_named(name.substr(0, dot));
      const TableDef& table = model_.tables[number];
      const Column& column = catalog::find_column(table, name.substr(dot + 1), "an expression");
      ColumnRecipe& own = recipe_.columns[number][&column - table.columns.data()];
      if (column.generated || is_link_to_owner(number, column)) {
        throw Error(sqlstate::invalid_parameter, cat(own.label, " cannot have an expression"))
            .with_hint("It is generated, or takes its value from the row's parent.");
      }
      const std::string line = cat("the expression for ", own.label);
      const pg::ErrorContext context(line);
      const std::string sql = pg::checked_expression(row[1].text(), line);
      own.expression.emplace(pg::compile_row_expression(table.oid, sql, column.type, column.typmod),
                             store_[number].local.layout());
      own.is_users = true;
    }
  }

 private:
  static std::vector<pg::Row> entries(const Value& object, std::string_view argument, const char* sql) {
    if (!object.is_null() && !object.text().starts_with('{')) {
      throw Error(sqlstate::invalid_parameter, cat(argument, " must be a JSON object"))
          .with_hint(R"(As in counts => '{"orders": [2, 5]}', expressions => '{"orders.total": "100"}'.)");
    }
    return ask_catalogs(sql, {object});
  }

  [[nodiscard]] size_t table_named(const std::string& given) const {
    Names names;
    for (const TableDef& table : model_.tables) {
      names.push_back(table.name);
    }
    if (const std::string name = match_name(names, given).value_or(""); std::ranges::count(names, name) == 1) {
      return std::ranges::find(names, name) - names.begin();
    }
    const size_t number = model_.table_number(catalog::find_table(given));
    if (number == unit::none) {
      throw Error(sqlstate::undefined_table,
                  cat("unit ", in_quotes(model_.unit.name), " has no table ", in_quotes(given)))
          .with_hint("The keys of expressions have the form table.column.");
    }
    return number;
  }

  void add_dependencies(size_t table) {
    const auto add = [&](const Columns& columns, size_t parent, Oid oid, const Names& parent_columns) {
      std::vector<Dependency>& known = recipe_.dependencies[table];
      if (std::ranges::count(known, columns, &Dependency::columns) == 0) {
        known.push_back({columns, parent, parent == unit::none ? oid : model_.tables[parent].oid, parent_columns, {}});
      }
    };
    for (const size_t number : model_.references.leaving[table]) {
      const write::Reference& key = model_.references.all[number];
      add(key.child.columns, key.parent.table, key.key.parent, key.key.parent_columns);
    }
    for (const unit::Link& link : model_.links) {
      if (link.parent == table && !link.population->owned && link.population->adds_rows()) {
        add(link.parent_columns, link.table, InvalidOid, link.population->columns);
      }
    }
  }

  [[nodiscard]] bool is_link_to_owner(size_t table, const Column& column) const {
    return std::ranges::any_of(model_.owning_links[table], [&](size_t link) {
      return model_.links[link].parent != unit::none && std::ranges::count(model_.links[link].columns, &column) > 0;
    });
  }

  void describe(size_t table, ColumnRecipe& own) const {
    const Column& column = *own.column;
    own.label = cat("column ", in_quotes(column.name), " of table ", model_.tables[table].label);
    const pg::Row facts = ask_catalogs(R"(
        SELECT EXISTS (SELECT FROM pg_constraint WHERE conrelid = $1 AND contype = 'c' AND $2 = ANY (conkey)),
               ARRAY(SELECT enumlabel::text FROM pg_enum WHERE enumtypid = $3 ORDER BY enumsortorder),
               (SELECT typnotnull FROM pg_type WHERE oid = $4))",
                                       {Value::of(model_.tables[table].oid), Value::of(column.position + 1),
                                        Value::of(column.base_type), Value::of(column.type)})
                              .at(0);
    own.is_nullable = !column.not_null && !facts[2].boolean();
    own.is_checked = facts[0].boolean() || pg::call(DomainHasConstraints, column.type);
    own.labels = facts[1].texts();
    own.is_reference = std::ranges::any_of(recipe_.dependencies[table], [&](const Dependency& dependency) {
      return std::ranges::count(dependency.columns, &column) > 0;
    });
  }

  void judge_uniqueness(size_t number, ColumnRecipe& own) const {
    const TableDef& table = model_.tables[number];
    for (const Names& key : table.keys) {
      const bool has_parent =
          std::ranges::any_of(key, [&](auto& name) { return is_link_to_owner(number, *table.find(name)); });
      if (std::ranges::count(key, own.column->name) > 0) {
        (has_parent ? own.tells_siblings : own.is_unique) = true;
      }
    }
    int64 ceiling = key_ceiling(*own.column);
    for (const unit::Link& link : model_.links) {
      for (size_t i = 0; i < link.parent_columns.size(); ++i) {
        if (link.parent_columns[i] == own.column || link.columns[i] == own.column) {
          ceiling = std::max({ceiling, key_ceiling(*link.parent_columns[i]), key_ceiling(*link.columns[i])});
          const bool is_pointed_at = link.population->owned == (link.parent_columns[i] == own.column);
          own.is_unique = own.is_unique || (is_pointed_at && !own.tells_siblings);
        }
      }
    }
    own.is_unique = own.is_unique || own.column == model_.id_columns().back();
    if (own.is_unique && !own.is_reference && rows::is_exact_number(own.column->base_type)) {
      own.last_key = ask_catalogs(cat("SELECT least(floor(min(", sql_name(own.column->name),
                                      ")::numeric), $1)::bigint FROM ", sql_name(table.schema, table.name)),
                                  {Value::of(ceiling)})
                         .at(0)[0]
                         .integer();
    }
  }

  // It is likely to satisfy the column's checks, and keeps a seed repeatable.
  void take_steady_default(size_t table, ColumnRecipe& own) const {
    const write::LocalTable& local = store_[table].local;
    Node* const value = pg::call(build_column_default, local.relation(), own.column->position + 1);
    if (value != nullptr && !pg::call(contain_mutable_functions, value)) {
      own.expression.emplace(reinterpret_cast<Expr*>(value), local.layout());
    }
  }

  // The lowest value of a partition is sure to have a place.
  void take_partition_bound(size_t table) {
    for (const pg::Row& row : ask_catalogs(R"(
             SELECT attname, coalesce(replace(bound[1], '''''', ''''), bound[2])
             FROM pg_partitioned_table JOIN pg_attribute ON attrelid = partrelid AND attnum = partattrs[0]
             JOIN pg_inherits ON inhparent = partrelid JOIN pg_class c ON c.oid = inhrelid,
                  regexp_match(pg_get_expr(relpartbound, c.oid),
                               '^FOR VALUES (?:FROM|IN) \((?:''((?:[^'']|'''')*)''|([0-9.]+|true|false))') AS bound
             WHERE partrelid = $1 AND bound IS NOT NULL ORDER BY c.relname DESC LIMIT 1)",
                                           {Value::of(model_.tables[table].oid)})) {
      for (ColumnRecipe& own : recipe_.columns[table]) {
        if (own.column->name == row[0].text() && !own.last_key) {
          own.fixed = row[1].text();
          own.expression.reset();
        }
      }
    }
  }

  const unit::Model& model_;
  write::LocalTarget& store_;
  Recipe& recipe_;
};

}  // namespace

Recipe::Recipe(const unit::Model& model, write::LocalTarget& store, const Request& request)
    : columns(model.tables.size()), dependencies(model.tables.size()), counts(model.links.size()) {
  RecipeReader reader(model, store, *this);
  for (size_t table = 0; table < model.tables.size(); ++table) {
    reader.add_table(table);
  }
  reader.take_counts(request.counts);
  reader.take_expressions(request.expressions);
}

Error needs_expression(std::string_view sqlstate, std::string problem, const TableDef& table, const Names& columns) {
  const std::string names = join(columns, " or ", in_quotes);
  Error error =
      Error(sqlstate, cat("column ", names, " of table ", table.label, " needs an expression to be generated"))
          .with_detail(std::move(problem))
          .with_hint(cat("Give it one, as in expressions => '{\"", table.name, ".", columns.at(0), "\": \"...\"}'."));
  error.schema = table.schema;
  error.table = table.name;
  error.column = columns.front();
  return error;
}

}  // namespace lu::generator
