// The source's text reaches no statement here. Its names go back to it in quotes that no sql_mode lets them leave.
#include "clone/mysql_definitions.hpp"

#include "catalog/tables.hpp"
#include "plan/mysql_names.hpp"

namespace lu::clone {
namespace {

constexpr const char* reading_definitions = "reading the definitions";

std::string mysql_quoted(std::string_view text, char quote, std::string_view doubled) {
  std::string quoted(1, quote);
  for (const char letter : text) {
    quoted.append(doubled.find(letter) == std::string_view::npos ? 1 : 2, letter);
  }
  return quoted + quote;
}

std::string mysql_name(std::string_view name) { return mysql_quoted(name, '`', "`"); }
std::string mysql_literal(std::string_view text) { return mysql_quoted(text, '\'', "'\\"); }

std::string mysql_name(const plan::ChosenTable& table) {
  return cat(mysql_name(table.raw_database), ".", mysql_name(table.raw_name));
}

Names first_column(const std::vector<Names>& rows) {
  Names values;
  std::ranges::transform(rows, std::back_inserter(values), [](const Names& row) { return row.at(0); });
  return values;
}

bool is_system_database(const std::string& name) {
  return std::ranges::count(std::array<std::string_view, 4>{"information_schema", "mysql", "performance_schema", "sys"},
                            name) > 0;
}

std::optional<std::string> in_database_encoding(const std::string& utf8) {
  const int length = static_cast<int>(utf8.size());
  if (!pg::call(pg_verify_mbstr, PG_UTF8, utf8.c_str(), length, true)) {
    return std::nullopt;
  }
  std::optional<std::string> text = utf8;
  const auto convert = [&] { text = pg::call(pg_any_to_server, utf8.c_str(), length, PG_UTF8); };
  const bool is_ascii = std::ranges::none_of(utf8, [](char byte) { return IS_HIGHBIT_SET(byte) != 0; });
  return GetDatabaseEncoding() == PG_UTF8 || is_ascii || has_good_values(convert) ? text : std::nullopt;
}

std::optional<std::string> table_of_index(const std::string& schema, const std::string& name) {
  const Oid relation = pg::call(get_relname_relid, name.c_str(), pg::call(get_namespace_oid, schema.c_str(), true));
  if (relation == InvalidOid) {
    return std::nullopt;
  }
  const Oid table = pg::call(IndexGetRelation, relation, true);
  return table == InvalidOid ? "" : catalog::relation_name(table);
}

plan::LocalFacts local_facts() {
  const std::vector<pg::Row> postgis = pg::query(R"(
      SELECT format_type(t.oid, NULL) FROM pg_extension e JOIN pg_type t ON typnamespace = extnamespace
      WHERE extname = 'postgis' AND typname = 'geometry')");
  const auto evaluates = [known = std::map<std::string, bool>()](const std::string& sql) mutable {
    const auto [entry, is_new] = known.try_emplace(sql);
    entry->second = is_new ? has_good_values([&] { pg::query(cat("SELECT ", sql)); }) : entry->second;
    return entry->second;
  };
  return {pg::identifier, evaluates, table_of_index, postgis.empty() ? "" : postgis.front().front().text()};
}

plan::Casts read_casts(const std::string& json, const std::string& search_path) {
  constexpr const char* example = R"-(As in casts => '{"tinyint(1)": "smallint", "film.rating": "text"}'.)-";
  plan::Casts casts;
  if (json.empty()) {
    return casts;
  }
  if (!json.starts_with('{')) {
    throw Error(sqlstate::invalid_parameter, "casts must be a JSON object").with_hint(example);
  }
  pg::LocalSettings settings;
  settings.set("search_path", catalog_path);
  for (const pg::Row& row : pg::query("SELECT key, value #>> '{}', jsonb_typeof(value) = 'string' FROM jsonb_each($1)",
                                      {pg::Value::parse(JSONBOID, json)})) {
    const std::string line = cat("the cast of ", in_quotes(row[0].text()));
    if (!row[2].boolean() || trimmed(row[1].text()).empty()) {
      throw Error(sqlstate::invalid_parameter, cat(line, " must be the name of a type")).with_hint(example);
    }
    const pg::ErrorContext context(line);
    settings.set("search_path", search_path);
    const KnownType type = find_type(row[1].text());
    settings.set("search_path", catalog_path);
    casts.add(row[0].text(), plan::LocalType::of(pg::call(format_type_with_typemod, type.oid, type.typmod)));
  }
  return casts;
}

// Takes the lines of SHOW GRANTS, which include those of the user's roles.
bool is_granted(const Names& grants, std::string_view privilege) {
  return std::ranges::any_of(grants, [&](std::string_view grant) {
    const std::string_view list = grant.substr(0, grant.find(" ON "));
    return list.find(privilege) != std::string_view::npos || list == "GRANT ALL PRIVILEGES";
  });
}

bool needs_look(const plan::MysqlTable& table, const plan::MysqlColumn& column, ZeroDates zeros) {
  return column.is_date() && column.not_null && (zeros == ZeroDates::of_all_columns || table.is_in_primary_key(column));
}

}  // namespace

bool has_good_values(const std::function<void()>& work, pg::Outcome outcome) {
  try {
    pg::subtransaction([&] {
      const pg::ScratchMemory memory(CurTransactionContext);
      work();
      return outcome;
    });
    return true;
  } catch (const pg::CaughtError& error) {
    if (!error.sqlstate().starts_with("22") && !error.sqlstate().starts_with("23")) {
      throw;
    }
    return false;
  }
}

KnownType find_type(const std::string& name) {
  return pg::call([&]() noexcept {
    A_Const* const null = makeNode(A_Const);
    null->isnull = true;
    TypeCast* const cast = makeNode(TypeCast);
    cast->arg = reinterpret_cast<Node*>(null);
    cast->typeName = static_cast<TypeName*>(linitial(raw_parser(name.c_str(), RAW_PARSE_TYPE_NAME)));
    const Node* const value = transformExpr(make_parsestate(nullptr), reinterpret_cast<Node*>(cast), EXPR_KIND_OTHER);
    return KnownType{exprType(value), exprTypmod(value)};
  });
}

void check_takes_casts(const source::Source& source, const std::string& casts) {
  if (!casts.empty() && casts != "{}" && !source.can.speaks_mysql) {
    throw Error(sqlstate::invalid_parameter, cat("server ", in_quotes(source.server.name), " takes no casts"))
        .with_hint("They choose the types for a MySQL or MariaDB source. Leave casts out.");
  }
}

MysqlDefinitions::MysqlDefinitions(const source::Source& source, const Names& schemas, const std::string& casts,
                                   const std::string& search_path)
    : source_(source), casts_(read_casts(casts, search_path)) {
  choose_databases(schemas);
  list_tables();
}

std::vector<std::vector<Names>> MysqlDefinitions::ask(std::span<const source::Statement> questions) const {
  source::Access access;
  access.lifts_timeouts = true;
  std::vector<std::vector<Names>> answers;
  pg::with_retries({Retry::stale_source}, [&](Retry) {
    answers = source_.ask(access, questions);
    return pg::Outcome::keep;
  });
  return answers;
}

void MysqlDefinitions::choose_databases(const Names& given) {
  const std::array questions = {source::question("SHOW DATABASES", 1, reading_definitions)};
  const Names raw = first_column(ask(questions).front());
  const Names local = plan::local_names(raw, false);
  const auto choose = [&](size_t number) {
    schemas_.push_back(local[number]);
    databases_.insert(number + 1);
  };
  for (Oid oid = 1; oid <= raw.size(); ++oid) {
    outline_.schemas[oid] = {oid, local[oid - 1], true};
    raw_names_[oid] = raw[oid - 1];
  }
  const std::string own(source_.server.option("dbname"));
  for (const std::string& typed : given) {
    const std::string name = trimmed(typed) == "*" ? own : typed;
    if (name.empty() && !typed.empty()) {
      for (size_t number = 0; number < raw.size(); ++number) {
        if (!is_system_database(raw[number])) {
          choose(number);
        }
      }
    } else if (const std::optional<std::string> there = match_name(raw, name)) {
      choose(std::ranges::find(raw, *there) - raw.begin());
    } else if (const std::optional<std::string> here = match_name(local, name)) {
      choose(std::ranges::find(local, *here) - local.begin());
    } else {
      schemas_.push_back(name);
    }
  }
}

void MysqlDefinitions::list_tables() {
  static const std::map<std::string, char> kinds{
      {"BASE TABLE", RELKIND_RELATION}, {"SYSTEM VERSIONED", RELKIND_RELATION}, {"SEQUENCE", RELKIND_SEQUENCE}};
  std::vector<source::Statement> questions;
  questions.reserve(databases_.size());
  for (const Oid database : databases_) {
    questions.push_back(
        source::question(cat("SHOW FULL TABLES FROM ", mysql_name(raw_names_.at(database))), 2, reading_definitions));
  }
  auto database = databases_.begin();
  for (const std::vector<Names>& rows : ask(questions)) {
    const Names local = plan::local_names(first_column(rows), false);
    for (size_t i = 0; i < rows.size(); ++i) {
      const Oid oid = raw_names_.size() + 1;
      raw_names_[oid] = rows[i][0];
      SourceRelation& relation = outline_.relations[oid];
      relation.oid = oid;
      relation.schema = &outline_.schemas.at(*database);
      relation.name = local[i];
      relation.kind = kinds.contains(rows[i][1]) ? kinds.at(rows[i][1]) : RELKIND_VIEW;
    }
    ++database;
  }
}

// As bytes, since MariaDB prints the default of a binary column as it is.
void MysqlDefinitions::read_definitions(std::vector<plan::ChosenTable>& tables) const {
  std::vector<source::Statement> questions;
  for (const plan::ChosenTable& table : tables) {
    questions.push_back(source::question(cat("SHOW CREATE TABLE ", mysql_name(table)), 2,
                                         cat("reading the definition of table ", table.schema, ".", table.name)));
    questions.back().result_types.back() = BYTEAOID;
  }
  for (size_t i = 0; const std::vector<Names>& answer : ask(questions)) {
    pg::check_for_interrupts();
    tables[i++].definition = plan::parse_mysql_table(plan::tokenize_mysql(answer.at(0).at(1), in_database_encoding));
  }
}

// Asks what the definitions do not tell.
void MysqlDefinitions::look_at_rows(std::vector<plan::ChosenTable>& tables, ZeroDates zeros) const {
  std::vector<source::Statement> questions;
  std::vector<std::function<void(const std::string&)>> notes;
  for (plan::ChosenTable& table : tables) {
    const std::string context = cat("looking at table ", table.schema, ".", table.name);
    for (plan::MysqlColumn& column : table.definition.columns) {
      const std::string name = mysql_name(column.name);
      if (needs_look(table.definition, column, zeros)) {
        questions.push_back(
            source::question(cat("SELECT 'y' FROM ", mysql_name(table), " WHERE ", name, " = 0 LIMIT 1"), 1, context));
        notes.emplace_back([&column](const std::string& found) { column.holds_zero_dates = !found.empty(); });
      } else if (column.default_value.size() == 1 && column.may_be_garbled(column.default_value[0])) {
        questions.push_back(source::question(
            cat("SELECT DEFAULT(t.", name, ") FROM (SELECT 1) one LEFT JOIN ", mysql_name(table), " t ON true LIMIT 1"),
            1, context));
        notes.emplace_back([&column](const std::string& value) {
          column.is_default_confirmed = !value.empty();
          column.default_value[0].text = value.empty() ? column.default_value[0].text : value;
        });
      }
    }
  }
  for (size_t i = 0; const std::vector<Names>& answer : ask(questions)) {
    notes[i++](answer.empty() ? "" : answer.front().at(0));
  }
}

// One for a table that is left out is no mistake.
void MysqlDefinitions::refuse_idle_casts(const std::vector<plan::ChosenTable>& tables) const {
  for (const auto& [subject, table] : casts_.idle_columns()) {
    const std::string name = plan::folded_name(table);
    if (std::ranges::count(tables, name, &plan::ChosenTable::name) > 0 ||
        std::ranges::none_of(outline_.relations, [&](const auto& relation) { return relation.second.name == name; })) {
      throw Error(sqlstate::undefined_column, cat("column ", in_quotes(subject), " in casts does not exist on server ",
                                                  in_quotes(source_.server.name)))
          .with_hint("Write it as table.column, or as schema.table.column.");
    }
  }
}

plan::Blueprint MysqlDefinitions::translate(const std::function<bool(const SourceRelation&)>& is_chosen,
                                            ZeroDates zeros) {
  std::vector<plan::ChosenTable> tables;
  std::map<std::string, std::set<std::string>> names;
  for (const auto& [oid, relation] : outline_.relations) {
    names[relation.schema->name].insert(relation.name);
    if (relation.is_table() && is_chosen(relation)) {
      tables.push_back({raw_names_.at(relation.schema->oid), raw_names_.at(oid), relation.schema->name, relation.name});
    }
  }
  read_definitions(tables);
  look_at_rows(tables, zeros);
  pg::LocalSettings settings;
  settings.set("search_path", catalog_path);
  plan::Blueprint blueprint = plan::translate_tables(tables, std::move(names), casts_, local_facts());
  refuse_idle_casts(tables);
  for (const Oid database : databases_) {
    blueprint.schemas.push_back(outline_.schemas.at(database).name);
  }
  return blueprint;
}

void MysqlDefinitions::add_other_objects(plan::Omissions& omissions,
                                         const std::function<bool(const SourceRelation&)>& is_chosen) const {
  for (const auto& [oid, relation] : outline_.relations) {
    if (!relation.is_table() && is_chosen(relation)) {
      omissions.add(relation.kind == RELKIND_VIEW ? "Views" : "Sequences", relation.label());
    }
  }
  const Names grants = first_column(ask(std::array{source::question("SHOW GRANTS", 1, reading_definitions)}).front());
  // Only a name that is compared with a constant spares the source a look at its other databases.
  for (const auto& [heading, kind, privilege] : {std::tuple("Routines", "routine", "EXECUTE"),
                                                 {"Triggers", "trigger", "TRIGGER"},
                                                 {"Events", "event", "EVENT"}}) {
    std::vector<source::Statement> questions;
    questions.reserve(databases_.size());
    for (const Oid database : databases_) {
      questions.push_back(source::question(cat("SELECT ", kind, "_name FROM information_schema.", kind, "s WHERE ",
                                               kind, "_schema = ", mysql_literal(raw_names_.at(database))),
                                           1, reading_definitions));
    }
    try {
      auto database = databases_.begin();
      for (const std::vector<Names>& rows : ask(questions)) {
        for (const Names& row : rows) {
          omissions.add(heading, cat(outline_.schemas.at(*database).name, ".", row.at(0)));
        }
        if (rows.empty() && !is_granted(grants, privilege)) {
          omissions.add("Any of these, which the source hides from a user without their privilege",
                        cat(kind, "s (", privilege, ")"));
        }
        ++database;
      }
    } catch (const Error& error) {
      // As on a server that was upgraded without its system tables. That is no reason to leave its rows there.
      if (source::means_unreachable(error)) {
        throw;
      }
      omissions.add("What the source cannot list", plan::in_lower_case(heading));
    }
  }
}

}  // namespace lu::clone
