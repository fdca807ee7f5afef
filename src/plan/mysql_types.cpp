#include "plan/mysql_types.hpp"

#include "plan/mysql_names.hpp"

namespace lu::plan {
namespace {

struct TypeRule {
  std::string_view name;
  std::string_view local;
  std::string_view if_unsigned = {};
  bool keeps_arguments = false;
};

// char(n) becomes a varchar, since MySQL returns it without the padding that PostgreSQL would add.
constexpr auto type_rules = std::to_array<TypeRule>({{"tinyint", "smallint", "smallint"},
                                                     {"smallint", "smallint", "integer"},
                                                     {"mediumint", "integer", "integer"},
                                                     {"int", "integer", "bigint"},
                                                     {"bigint", "bigint", "numeric(20,0)"},
                                                     {"decimal", "numeric", {}, true},
                                                     {"float", "real"},
                                                     {"double", "double precision"},
                                                     {"bit", "bit", {}, true},
                                                     {"char", "character varying", {}, true},
                                                     {"varchar", "character varying", {}, true},
                                                     {"tinytext", "text"},
                                                     {"text", "text"},
                                                     {"mediumtext", "text"},
                                                     {"longtext", "text"},
                                                     {"enum", "text"},
                                                     {"set", "text"},
                                                     {"binary", "bytea"},
                                                     {"varbinary", "bytea"},
                                                     {"tinyblob", "bytea"},
                                                     {"blob", "bytea"},
                                                     {"mediumblob", "bytea"},
                                                     {"longblob", "bytea"},
                                                     {"vector", "bytea"},
                                                     {"date", "date"},
                                                     {"datetime", "timestamp without time zone"},
                                                     {"timestamp", "timestamp with time zone"},
                                                     {"time", "interval"},
                                                     {"year", "smallint"},
                                                     {"json", "jsonb"},
                                                     {"uuid", "uuid"},
                                                     {"inet4", "inet"},
                                                     {"inet6", "inet"}});

const TypeRule* rule_for(std::string_view name) {
  const auto* const found = std::ranges::find(type_rules, name, &TypeRule::name);
  return found == type_rules.end() ? nullptr : found;
}

bool is_geometry(const std::string& name) {
  static const std::set<std::string> names{"geometry",     "point",          "linestring",
                                           "polygon",      "multipoint",     "multilinestring",
                                           "multipolygon", "geomcollection", "geometrycollection"};
  return names.contains(name);
}

std::string arguments_of(const MysqlType& type) {
  return join(type.arguments, ",",
              [](const Token& token) { return token.kind == Token::Kind::number ? token.text : ""; });
}

bool is_flag(const MysqlType& type) {
  return (type.name == "tinyint" || type.name == "bit") && arguments_of(type) == "1";
}

bool fits_enum(const MysqlColumn& column) {
  constexpr size_t max_label_bytes = 63;
  std::set<std::string> seen;
  return std::ranges::all_of(column.type.arguments, [&](const Token& label) {
    return label.kind == Token::Kind::string && label.text.size() <= max_label_bytes && !column.may_be_garbled(label) &&
           seen.insert(label.text).second;
  });
}

// MySQL 8 prints no width of an integer but tinyint(1).
MysqlType as_the_source_says(MysqlType type) {
  static const std::map<std::string, std::string> synonyms{
      {"integer", "int"}, {"numeric", "decimal"}, {"real", "double"}, {"geometrycollection", "geomcollection"}};
  if (type.name == "bool" || type.name == "boolean") {
    return {"tinyint", {{Token::Kind::number, "1"}}};
  }
  type.name = synonyms.contains(type.name) ? synonyms.at(type.name) : type.name;
  if ((type.name.ends_with("int") && !is_flag(type)) || type.name == "year") {
    type.arguments.clear();
  }
  return type;
}

// Zero if the cast is for another type.
int closeness(const MysqlType& cast, const MysqlType& type) {
  const bool has_arguments = !cast.arguments.empty();
  if (cast.name != type.name || (cast.is_unsigned && !type.is_unsigned) ||
      (has_arguments && !std::ranges::equal(cast.arguments, type.arguments, {}, &Token::text, &Token::text))) {
    return 0;
  }
  return 1 + (has_arguments ? 2 : 0) + (cast.is_unsigned ? 1 : 0);
}

Names path_in(const std::string& subject) {
  Names path(1);
  bool is_quoted = false;
  for (const char letter : subject) {
    if (letter == '"' || letter == '`') {
      is_quoted = !is_quoted;
    } else if (letter == '.' && !is_quoted) {
      path.emplace_back();
    } else {
      path.back() += letter;
    }
  }
  std::ranges::transform(path, path.begin(), trimmed);
  return path;
}

bool ends_with_path(const Names& whole, const Names& given) {
  return given.size() <= whole.size() &&
         std::equal(given.rbegin(), given.rend(), whole.rbegin(),
                    [](const auto& a, const auto& b) { return in_lower_case(a) == in_lower_case(b); });
}

}  // namespace

LocalType LocalType::of(const std::string& type) {
  static const std::map<std::string, Sort> sorts{{"boolean", Sort::boolean},
                                                 {"smallint", Sort::integer},
                                                 {"integer", Sort::integer},
                                                 {"bigint", Sort::integer},
                                                 {"numeric", Sort::decimal},
                                                 {"real", Sort::floating},
                                                 {"double precision", Sort::floating},
                                                 {"text", Sort::text},
                                                 {"character", Sort::text},
                                                 {"character varying", Sort::text},
                                                 {"bytea", Sort::bytes},
                                                 {"bit", Sort::bits},
                                                 {"bit varying", Sort::bits},
                                                 {"date", Sort::date},
                                                 {"timestamp without time zone", Sort::timestamp},
                                                 {"timestamp with time zone", Sort::instant},
                                                 {"interval", Sort::duration},
                                                 {"json", Sort::json},
                                                 {"jsonb", Sort::json},
                                                 {"uuid", Sort::uuid}};
  std::string bare = type;
  if (const size_t start = bare.find('('); start != std::string::npos) {
    bare.erase(start, bare.find(')', start) - start + 1);
  }
  return {type, sorts.contains(bare) ? sorts.at(bare) : Sort::other};
}

LocalType default_type(const MysqlColumn& column, const std::string& geometry) {
  const MysqlType& type = column.type;
  if (is_flag(type) && !column.auto_increment) {
    return LocalType::of("boolean");
  }
  if (type.name == "enum" && fits_enum(column)) {
    return {"", Sort::label};
  }
  if (is_geometry(type.name)) {
    const char* const built_in = type.name == "point" ? "point" : "bytea";
    return {geometry.empty() ? built_in : geometry, Sort::other};
  }
  const TypeRule* const rule = rule_for(type.name);
  const std::string arguments = arguments_of(type);
  if (rule == nullptr || (rule->keeps_arguments && arguments == "0")) {
    return LocalType::of("text");
  }
  const std::string_view name = type.is_unsigned && !rule->if_unsigned.empty() ? rule->if_unsigned : rule->local;
  return LocalType::of(cat(name, rule->keeps_arguments && !arguments.empty() ? cat("(", arguments, ")") : ""));
}

void Casts::add(const std::string& subject, LocalType type) {
  Cast cast{subject, std::move(type)};
  if (subject.find('.') < subject.find('(')) {
    cast.path = path_in(subject);
  } else {
    const Tokens tokens = tokenize_mysql(subject, [](const std::string& text) { return text; });
    TokenReader reader(tokens);
    cast.from = as_the_source_says(read_mysql_type(reader));
    reader.take("precision");
    if (!reader.at_end() || (rule_for(cast.from.name) == nullptr && !is_geometry(cast.from.name))) {
      throw Error(sqlstate::invalid_parameter, cat(in_quotes(subject), " in casts is no type of MySQL's"))
          .with_hint(R"-(Write a type as in "tinyint(1)" or "int unsigned", and a column as "table.column".)-");
    }
  }
  casts_.push_back(std::move(cast));
}

std::optional<LocalType> Casts::find(const Names& local_path, const Names& raw_path, const MysqlType& type) {
  constexpr int of_column = 10;
  const MysqlType said = as_the_source_says(type);
  std::optional<LocalType> found;
  int best = 0;
  for (Cast& cast : casts_) {
    int fit = cast.path.empty() ? closeness(cast.from, said) : 0;
    if (!cast.path.empty() && (ends_with_path(local_path, cast.path) || ends_with_path(raw_path, cast.path))) {
      fit = of_column + static_cast<int>(cast.path.size());
      cast.has_matched = true;
    }
    if (fit > best) {
      best = fit;
      found = cast.to;
    }
  }
  return found;
}

std::vector<std::pair<std::string, std::string>> Casts::idle_columns() const {
  std::vector<std::pair<std::string, std::string>> idle;
  for (const Cast& cast : casts_) {
    if (!cast.path.empty() && !cast.has_matched) {
      idle.emplace_back(cast.subject, cast.path[std::max<size_t>(cast.path.size(), 2) - 2]);
    }
  }
  return idle;
}

}  // namespace lu::plan
