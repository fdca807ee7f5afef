// A column's name, type, default and identity.
#include "plan/mysql_blueprint.hpp"

#include <charconv>

#include "plan/mysql_names.hpp"

namespace lu::plan {
namespace {

// Nothing if no identity can follow it.
std::optional<std::int64_t> last_id_of(const MysqlTable& table) {
  const std::string& digits = table.next_id;
  std::int64_t next = 1;
  const bool fits =
      digits.empty() || std::from_chars(digits.data(), digits.data() + digits.size(), next).ec == std::errc();
  return fits ? std::optional(next - 1) : std::nullopt;
}

bool defaults_to_zero_date(const MysqlColumn& column) {
  return column.is_date() && column.default_value.size() == 1 && column.default_value[0].text.starts_with("0000-00-00");
}

LocalType new_enum(TableTranslation& table, const NewColumn& column) {
  Translation& whole = table.whole;
  const std::string& schema = table.table.schema;
  NewEnum type{
      schema, whole.qualified(schema, take_name(whole.taken[schema], cat(table.table.name, "_", column.name))), {}};
  std::ranges::transform(table.source_of(column).type.arguments, std::back_inserter(type.labels), &Token::text);
  whole.blueprint.enums.push_back(type);
  return {type.name_sql, Sort::label};
}

void add_identity(TableTranslation& table, NewColumn& column) {
  Translation& whole = table.whole;
  const std::optional<std::int64_t> last_id = last_id_of(table.source());
  if (column.type.sort != Sort::integer || !last_id) {
    whole.blueprint.omissions.add("AUTO_INCREMENT of", table.label(column.name_sql));
    return;
  }
  const std::string name = cat(table.table.name, "_", column.name, "_seq");
  column.sequence_sql = whole.qualified(table.table.schema, take_name(whole.taken[table.table.schema], name));
  column.last_id = *last_id;
  column.not_null = true;
}

// The copied rows are computed anew, so only an expression that gives the same values will do.
void add_generation(TableTranslation& table, NewColumn& column) {
  const ExpressionScope scope = table.scope(false);
  const std::optional<Expression> value = translate_value(table.source_of(column).generation, scope);
  if (value && value->is_exact && value->is_immutable && column.type.sort != Sort::floating) {
    column.generation_sql = assigned_to(column.type, *value, scope).value_or("");
  }
  if (column.generation_sql.empty()) {
    table.whole.blueprint.omissions.add("The expressions of these generated columns, whose values are copied",
                                        table.label(column.name_sql));
  }
}

// A default of PostgreSQL's cannot read another column.
void add_default(TableTranslation& table, NewColumn& column) {
  const MysqlColumn& there = table.source_of(column);
  const ExpressionScope scope{[](const std::string&) { return std::nullopt; }, table.whole.facts.evaluates};
  const std::optional<Expression> value = translate_value(there.default_value, scope);
  if ((value && value->sort == Sort::null) || defaults_to_zero_date(there)) {
    return;
  }
  if (value && (there.is_default_confirmed || !value->literal || !there.may_be_garbled(*value->literal))) {
    column.default_sql = assigned_to(column.type, *value, scope).value_or("");
  }
  if (column.default_sql.empty()) {
    table.whole.blueprint.omissions.add("The defaults of", table.label(column.name_sql));
  }
}

// A zero date becomes NULL, in the rows as in the default.
void choose_not_null(TableTranslation& table, NewColumn& column) {
  const MysqlColumn& there = table.source_of(column);
  column.not_null = there.not_null;
  if (!there.not_null || !there.is_date()) {
    return;
  }
  const bool is_key = table.source().is_in_primary_key(there);
  if (there.holds_zero_dates.value_or(false) || (defaults_to_zero_date(there) && !is_key)) {
    column.not_null = false;
    table.whole.blueprint.omissions.add(zero_dates_heading, table.label(column.name_sql));
  }
  column.may_get_null = column.not_null && !there.holds_zero_dates && !is_key;
}

}  // namespace

void choose_types(TableTranslation& table, Casts& casts) {
  const ChosenTable& chosen = table.chosen;
  const LocalFacts& facts = table.whole.facts;
  Names raw;
  std::ranges::transform(table.source().columns, std::back_inserter(raw), &MysqlColumn::name);
  for (const std::string& name : local_names(raw, true)) {
    table.table.columns.push_back({name, facts.quote(name), {}});
  }
  for (NewColumn& column : table.table.columns) {
    const MysqlColumn& there = table.source_of(column);
    const std::optional<LocalType> cast = casts.find({chosen.schema, chosen.name, column.name},
                                                     {chosen.raw_database, chosen.raw_name, there.name}, there.type);
    column.type = cast ? *cast : default_type(there, facts.geometry);
    // An identity has to be an integer, and hardly any counter has come to the upper half.
    if (!cast && there.auto_increment && there.type.name == "bigint" && last_id_of(table.source())) {
      column.type = LocalType::of("bigint");
    } else if (!cast && column.type.sort == Sort::label) {
      column.type = new_enum(table, column);
    } else if (!cast && there.type.name == "enum") {
      table.whole.blueprint.omissions.add("The labels of these enums, which are text", table.label(column.name_sql));
    }
    if (cast || there.auto_increment) {
      table.settled.insert(&column);
    }
    if (column.name != in_lower_case(there.name)) {
      table.whole.blueprint.omissions.add("Renamed", cat(there.name, " to ", table.label(column.name_sql)));
    }
  }
}

void complete_columns(TableTranslation& table) {
  for (NewColumn& column : table.table.columns) {
    const MysqlColumn& there = table.source_of(column);
    column.comment = there.comment;
    choose_not_null(table, column);
    if (there.auto_increment) {
      add_identity(table, column);
    } else if (!there.generation.empty()) {
      add_generation(table, column);
    } else if (!there.default_value.empty()) {
      add_default(table, column);
    }
    if (there.updates_itself) {
      table.whole.blueprint.omissions.add("ON UPDATE CURRENT_TIMESTAMP of", table.label(column.name_sql));
    }
  }
}

}  // namespace lu::plan
