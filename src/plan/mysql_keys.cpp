// A table's keys, indexes and checks.
#include "plan/mysql_blueprint.hpp"

#include "plan/mysql_names.hpp"

namespace lu::plan {
namespace {

using KeyColumns = std::vector<NewColumn*>;

// Empty if the table lacks one.
KeyColumns key_columns(TableTranslation& table, const Names& raw) {
  KeyColumns columns;
  std::ranges::transform(raw, std::back_inserter(columns), [&](const std::string& name) { return table.column(name); });
  return std::ranges::count(columns, nullptr) > 0 ? KeyColumns{} : columns;
}

struct KeyEnds {
  KeyEnds(TableTranslation& table, const MysqlForeignKey& key) : children(key_columns(table, key.columns)) {
    const auto& tables = table.whole.by_raw_name;
    const std::string& database = key.parent_database.empty() ? table.chosen.raw_database : key.parent_database;
    if (const auto found = tables.find({database, key.parent}); found != tables.end()) {
      parent = found->second;
      parents = key_columns(*parent, key.parent_columns);
    }
  }

  [[nodiscard]] bool are_found() const { return !parents.empty() && parents.size() == children.size(); }

  KeyColumns children;
  TableTranslation* parent = nullptr;
  KeyColumns parents;
};

bool can_reference(const NewColumn* child, const NewColumn* parent) {
  const Sort sort = child->type.sort;
  return child->type.sql == parent->type.sql || (sort == Sort::integer && parent->type.sort == Sort::decimal) ||
         (sort == parent->type.sort && sort != Sort::label && sort != Sort::other);
}

bool has_same_values(const MysqlType& a, const MysqlType& b) {
  return a.name == b.name &&
         (a.name != "enum" || std::ranges::equal(a.arguments, b.arguments, {}, &Token::text, &Token::text));
}

// Returns whether a type has changed.
bool follow_types(TableTranslation& table, const KeyEnds& ends) {
  bool has_changed = false;
  for (size_t i = 0; ends.are_found() && i < ends.children.size(); ++i) {
    NewColumn* const child = ends.children[i];
    const NewColumn* const parent = ends.parents[i];
    if (!can_reference(child, parent) &&
        has_same_values(table.source_of(*child).type, ends.parent->source_of(*parent).type) &&
        table.settled.insert(child).second) {
      child->type = parent->type;
      has_changed = true;
    }
  }
  return has_changed;
}

// An index's name is its table's own on the source, and the schema's here. So it gets the table's in front, unless it
// is the only one of that name. One that is here already keeps what it has, whatever the source has gained since.
std::string index_name(TableTranslation& table, const MysqlIndex& index) {
  Translation& whole = table.whole;
  const std::string& schema = table.table.schema;
  std::set<std::string>& taken = whole.taken[schema];
  const bool is_primary = index.kind == MysqlIndex::Kind::primary;
  const std::string plain = is_primary ? folded_name(table.table.name, "_pkey") : folded_name(index.name);
  const std::string prefixed = is_primary ? plain : folded_name(cat(table.table.name, "_", index.name));
  for (const std::string& name : {plain, prefixed}) {
    if (whole.facts.table_of_index(schema, name) == table.table.name && taken.insert(name).second) {
      return name;
    }
  }
  const bool is_free = whole.index_names[{schema, plain}] <= 1 && !whole.facts.table_of_index(schema, plain);
  return is_free && taken.insert(plain).second ? plain : take_name(taken, prefixed);
}

// An entry of a B-tree has at most 2,704 bytes. Empty if the column itself will do.
std::string shortened(const MysqlIndex& index, const MysqlIndex::Part& part, const NewColumn& column,
                      const MysqlType& type) {
  constexpr size_t max_characters = 600;
  const Sort sort = column.type.sort;
  if (index.kind == MysqlIndex::Kind::primary || (sort != Sort::text && sort != Sort::bytes)) {
    return "";
  }
  const bool has_length = !type.arguments.empty() && type.arguments[0].kind == Token::Kind::number;
  if (part.prefix.empty()) {
    const bool is_long = type.name.ends_with("text") || type.name.ends_with("blob") || type.name == "json";
    return is_long ? cat("md5(", column.name_sql, ")") : "";  // MariaDB hashes it too
  }
  if (index.kind != MysqlIndex::Kind::unique && has_length && std::stod(type.arguments[0].text) <= max_characters) {
    return "";
  }
  return cat("substr(", column.name_sql, ", 1, ", part.prefix, ")");
}

// Returns false if it does not translate.
bool add_index_part(TableTranslation& table, const MysqlIndex& index, const MysqlIndex::Part& part, NewPart& made) {
  std::string expression;
  if (part.column.empty()) {
    const std::optional<Expression> value = translate_value(part.expression, table.scope());
    if (!value || !value->is_immutable || value->sort == Sort::null || value->sort == Sort::other) {
      return false;
    }
    expression = value->sql;
  } else if (const NewColumn* const column = table.column(part.column)) {
    const Sort sort = column->type.sort;
    if (!part.prefix.empty() && (sort == Sort::json || column->type.sql == "point")) {
      return false;
    }
    expression = shortened(index, part, *column, table.source_of(*column).type);
    made.columns.push_back(column->name);
    made.kind = made.kind == NewPart::Kind::primary_key && table.source_of(*column).holds_zero_dates.value_or(false)
                    ? NewPart::Kind::unique
                    : made.kind;
  } else {
    return table.source().has_history;
  }
  if (!expression.empty()) {
    made.kind = NewPart::Kind::index;
    made.expressions.push_back(cat("(", expression, ")"));
  }
  made.keys_sql.push_back(expression.empty() ? table.whole.facts.quote(made.columns.back()) : made.expressions.back());
  made.definition += cat(made.keys_sql.size() > 1 ? ", " : "", made.keys_sql.back(), part.is_descending ? " DESC" : "");
  return true;
}

void add_index(TableTranslation& table, const MysqlIndex& index) {
  using Kind = NewPart::Kind;
  Translation& whole = table.whole;
  const bool is_primary = index.kind == MysqlIndex::Kind::primary;
  const Kind unless_primary = index.kind == MysqlIndex::Kind::unique ? Kind::unique : Kind::index;
  NewPart made{.kind = is_primary ? Kind::primary_key : unless_primary, .name_sql = "", .comment = index.comment};
  made.is_unique = made.kind != Kind::index;
  if (!std::ranges::all_of(index.parts, [&](const auto& part) { return add_index_part(table, index, part, made); })) {
    whole.blueprint.omissions.add("Indexes that do not translate", table.label(is_primary ? "PRIMARY" : index.name));
    return;
  }
  if (is_primary && made.kind != Kind::primary_key) {
    whole.blueprint.omissions.add("The primary keys of these tables, which are unique keys for their zero dates",
                                  table.table.name_sql);
  }
  const std::string name = index_name(table, index);
  made.name_sql = whole.facts.quote(name);
  made.index_sql = whole.qualified(table.table.schema, name);
  if (made.kind == Kind::index) {
    made.definition = cat("USING btree (", made.definition, ")");
  } else {
    made.definition = cat(made.kind == Kind::unique ? "UNIQUE (" : "PRIMARY KEY (", join(made.keys_sql), ")");
    table.constraint_names.insert(name);
  }
  table.table.parts.push_back(std::move(made));
}

Names names_in(const KeyColumns& columns, std::string NewColumn::*name) {
  Names names;
  std::ranges::transform(columns, std::back_inserter(names), [&](const NewColumn* column) { return column->*name; });
  return names;
}

// InnoDB also lets a key point at columns that are not unique.
const NewPart* referenced_key(const KeyEnds& ends) {
  const Names columns = names_in(ends.parents, &NewColumn::name);
  for (const NewPart& part : ends.parent->table.parts) {
    if ((part.kind == NewPart::Kind::primary_key || part.kind == NewPart::Kind::unique) &&
        std::ranges::is_permutation(part.columns, columns)) {
      return &part;
    }
  }
  return nullptr;
}

// PostgreSQL lets no action set a generated column. Empty if nothing is in the way.
std::string obstacle_to(const MysqlForeignKey& key, const KeyEnds& ends) {
  if (!ends.are_found()) {
    return "Foreign keys to tables that are left out";
  }
  if (referenced_key(ends) == nullptr) {
    return "Foreign keys to columns that are not unique";
  }
  const bool sets_values = key.on_delete.starts_with("SET") || (!key.on_update.empty() && key.on_update != "RESTRICT");
  const auto is_generated = [](const NewColumn* column) { return !column->generation_sql.empty(); };
  return std::ranges::equal(ends.children, ends.parents, can_reference) &&
                 !(sets_values && std::ranges::any_of(ends.children, is_generated))
             ? ""
             : "Foreign keys whose columns do not fit each other";
}

}  // namespace

void follow_parent_types(std::deque<TableTranslation>& tables) {
  for (bool has_changed = true; std::exchange(has_changed, false);) {
    for (TableTranslation& table : tables) {
      for (const MysqlForeignKey& key : table.source().foreign_keys) {
        has_changed = follow_types(table, KeyEnds(table, key)) || has_changed;
      }
    }
  }
}

void add_indexes(TableTranslation& table) {
  static const std::map<MysqlIndex::Kind, std::string> headings{{MysqlIndex::Kind::fulltext, "Full-text indexes"},
                                                                {MysqlIndex::Kind::spatial, "Spatial indexes"},
                                                                {MysqlIndex::Kind::vector, "Vector indexes"}};
  for (const MysqlIndex& index : table.source().indexes) {
    if (headings.contains(index.kind)) {
      table.whole.blueprint.omissions.add(headings.at(index.kind), table.label(index.name));
    } else {
      add_index(table, index);
    }
  }
}

void add_checks(TableTranslation& table) {
  for (const MysqlCheck& check : table.source().checks) {
    const std::optional<Expression> condition = translate_condition(check.condition, table.scope());
    if (!condition || !check.is_enforced) {
      table.whole.blueprint.omissions.add(
          check.is_enforced ? "Checks that do not translate" : "Checks that are not enforced", table.label(check.name));
    } else if (condition->sql != "true") {
      table.table.parts.push_back({.kind = NewPart::Kind::check,
                                   .name_sql = table.whole.facts.quote(take_name(table.constraint_names, check.name)),
                                   .definition = cat("CHECK (", condition->sql, ")"),
                                   .expressions = {condition->sql}});
    }
  }
}

void add_foreign_keys(TableTranslation& table) {
  for (const MysqlForeignKey& key : table.source().foreign_keys) {
    const KeyEnds ends(table, key);
    if (const std::string obstacle = obstacle_to(key, ends); !obstacle.empty()) {
      table.whole.blueprint.omissions.add(obstacle, table.label(key.name));
      continue;
    }
    const std::string& parent = ends.parent->table.name_sql;
    table.table.parts.push_back(
        {.kind = NewPart::Kind::foreign_key,
         .name_sql = table.whole.facts.quote(take_name(table.constraint_names, key.name)),
         .definition =
             cat("FOREIGN KEY (", join(names_in(ends.children, &NewColumn::name_sql)), ") REFERENCES ", parent, "(",
                 join(names_in(ends.parents, &NewColumn::name_sql)), ")", key.on_update.empty() ? "" : " ON UPDATE ",
                 key.on_update, key.on_delete.empty() ? "" : " ON DELETE ", key.on_delete),
         .index_sql = referenced_key(ends)->index_sql,
         .columns = names_in(ends.children, &NewColumn::name),
         .parent_sql = parent,
         .parent_columns = names_in(ends.parents, &NewColumn::name)});
  }
}

}  // namespace lu::plan
