#include "source_mysql/catalog.hpp"

#include "plan/mysql_names.hpp"

namespace lu::source_mysql {
namespace {

constexpr unsigned int binary_character_set = 63;

std::string text_at(const TextRow& row, size_t column) { return row.at(column).value_or(""); }
int64 number_at(const TextRow& row, size_t column) { return strtoll(text_at(row, column).c_str(), nullptr, 10); }

// Where `wanted` is among names that are called `local` here.
std::optional<size_t> position_of(const Names& raw, const Names& local, const std::string& wanted) {
  for (const Names* names : {&local, &raw}) {
    if (const auto found = std::ranges::find(*names, wanted); found != names->end()) {
      return found - names->begin();
    }
  }
  const auto is_alike = [folded = plan::folded_name(wanted)](const std::string& name) {
    return plan::folded_name(name) == folded;
  };
  return std::ranges::count_if(raw, is_alike) == 1
             ? std::optional<size_t>(std::ranges::find_if(raw, is_alike) - raw.begin())
             : std::nullopt;
}

template <typename Info>
void give_local_names(std::vector<Info>& all) {
  Names raw;
  std::ranges::transform(all, std::back_inserter(raw), &Info::name);
  for (size_t i = 0; std::string & name : plan::local_names(raw, std::is_same_v<Info, ColumnInfo>)) {
    all[i++].local_name = std::move(name);
  }
}

// information_schema may compare names without their letter case, so each answer is checked here.
std::string listing_of(const std::string& database) {
  return cat("SELECT TABLE_SCHEMA, TABLE_NAME, TABLE_TYPE FROM information_schema.TABLES WHERE TABLE_SCHEMA = ",
             literal(database));
}

std::vector<TableInfo> tables_in(const TextRows& listing, const std::string& database) {
  std::vector<TableInfo> tables;
  for (const TextRow& row : listing) {
    if (text_at(row, 0) == database && text_at(row, 2) != "SEQUENCE" && text_at(row, 2) != "TEMPORARY") {
      tables.push_back({.database = database, .name = text_at(row, 1), .type = text_at(row, 2)});
    }
  }
  give_local_names(tables);
  return tables;
}

ColumnInfo column_in(const TextRow& row) {
  return {.name = text_at(row, 2),
          .local_name = {},
          .data_type = plan::in_lower_case(text_at(row, 3)),
          .is_unsigned = number_at(row, 4) != 0,
          .length = number_at(row, 5),
          .precision = static_cast<int>(number_at(row, 6)),
          .scale = static_cast<int>(number_at(row, 7)),
          .character_set = text_at(row, 8),
          .collation = text_at(row, 9)};
}

const char* data_type_of(const MYSQL_FIELD& field) {
  switch (field.type) {
    case MYSQL_TYPE_TINY:
    case MYSQL_TYPE_SHORT:
      return "smallint";
    case MYSQL_TYPE_INT24:
    case MYSQL_TYPE_LONG:
      return "int";
    case MYSQL_TYPE_LONGLONG:
      return "bigint";
    case MYSQL_TYPE_YEAR:
      return "year";
    case MYSQL_TYPE_DECIMAL:
    case MYSQL_TYPE_NEWDECIMAL:
      return "decimal";
    case MYSQL_TYPE_FLOAT:
      return "float";
    case MYSQL_TYPE_DOUBLE:
      return "double";
    case MYSQL_TYPE_BIT:
      return "bit";
    case MYSQL_TYPE_DATE:
      return "date";
    case MYSQL_TYPE_DATETIME:
      return "datetime";
    case MYSQL_TYPE_TIMESTAMP:
      return "timestamp";
    case MYSQL_TYPE_TIME:
      return "time";
    case MYSQL_TYPE_JSON:
      return "json";
    case MYSQL_TYPE_GEOMETRY:
      return "geometry";
    case MYSQL_TYPE_NULL:
      return "text";
    default:
      return (field.flags & SET_FLAG) != 0 ? "set" : field.charsetnr == binary_character_set ? "blob" : "text";
  }
}

}  // namespace

std::string TableInfo::sql() const {
  return query.empty() ? cat(quoted_name(database), ".", quoted_name(name)) : cat("(", query, "\n) AS `lu query`");
}

std::map<std::string, std::vector<TableInfo>> list_tables(Connection& connection,
                                                          const std::set<std::string>& databases) {
  Names questions;
  std::ranges::transform(databases, std::back_inserter(questions), listing_of);
  questions.emplace_back("SELECT SCHEMA_NAME FROM information_schema.SCHEMATA");
  const std::vector<TextRows> answers = connection.ask_all(questions);
  Names raw;
  std::ranges::transform(answers.back(), std::back_inserter(raw), [](const TextRow& row) { return text_at(row, 0); });
  const Names local = plan::local_names(raw, false);
  std::map<std::string, std::vector<TableInfo>> tables;
  for (size_t i = 0; const std::string& database : databases) {
    const TextRows& listing = answers.at(i++);
    std::vector<TableInfo>& own = tables[database];
    if (std::ranges::count(raw, database) > 0) {
      own = tables_in(listing, database);
    } else if (const std::optional<size_t> found = position_of(raw, local, database)) {
      own = tables_in(connection.ask(listing_of(raw[*found])), raw[*found]);
    }
  }
  return tables;
}

const TableInfo* find_table(std::span<const TableInfo> tables, const std::string& name) {
  if (const auto found = std::ranges::find(tables, name, &TableInfo::local_name); found != tables.end()) {
    return &*found;
  }
  Names raw;
  std::ranges::transform(tables, std::back_inserter(raw), &TableInfo::name);
  const std::optional<size_t> found = position_of(raw, {}, name);
  return found ? &tables[*found] : nullptr;
}

void read_details(Connection& connection, std::span<TableInfo* const> tables) {
  std::map<std::pair<std::string, std::string>, TableInfo*> by_name;
  std::map<std::string, Names> names_by_database;
  for (TableInfo* const table : tables) {
    if (by_name.emplace(std::pair(table->database, table->name), table).second) {
      names_by_database[table->database].push_back(literal(table->name));
    }
  }
  Names questions{"SELECT ENGINE FROM information_schema.ENGINES WHERE TRANSACTIONS = 'YES' AND ENGINE <> 'Aria'"};
  for (const auto& [database, names] : names_by_database) {
    const std::string where =
        cat(" WHERE TABLE_SCHEMA = ", literal(database), " AND TABLE_NAME IN (", join(names), ")");
    questions.push_back(
        cat("SELECT TABLE_SCHEMA, TABLE_NAME, ENGINE, TABLE_ROWS, DATA_LENGTH FROM information_schema.TABLES", where));
    questions.push_back(
        cat("SELECT TABLE_SCHEMA, TABLE_NAME, COLUMN_NAME, DATA_TYPE, COLUMN_TYPE LIKE '% unsigned%', "
            "CHARACTER_MAXIMUM_LENGTH, NUMERIC_PRECISION, COALESCE(NUMERIC_SCALE, DATETIME_PRECISION), "
            "CHARACTER_SET_NAME, COLLATION_NAME FROM information_schema.COLUMNS",
            where, " ORDER BY ORDINAL_POSITION"));
    questions.push_back(
        cat("SELECT TABLE_SCHEMA, TABLE_NAME, COLUMN_NAME, INDEX_NAME FROM information_schema.STATISTICS", where,
            " AND SEQ_IN_INDEX = 1 AND INDEX_TYPE <> 'FULLTEXT'"));
  }
  const std::vector<TextRows> answers = connection.ask_all(questions);
  const auto for_each_row = [&](size_t question, const auto& visit) {
    for (size_t i = question; i < answers.size(); i += 3) {
      for (const TextRow& row : answers[i]) {
        if (const auto found = by_name.find({text_at(row, 0), text_at(row, 1)}); found != by_name.end()) {
          visit(*found->second, row);
        }
      }
    }
  };
  for_each_row(1, [&](TableInfo& table, const TextRow& row) {
    table.plain_engine = std::ranges::count(answers.front(), TextRow{row[2]}) > 0 ? "" : text_at(row, 2);
    table.estimated_rows = number_at(row, 3);
    table.bytes = number_at(row, 4);
  });
  for_each_row(2, [](TableInfo& table, const TextRow& row) { table.columns.push_back(column_in(row)); });
  for_each_row(3, [](TableInfo& table, const TextRow& row) {
    if (const auto column = std::ranges::find(table.columns, text_at(row, 2), &ColumnInfo::name);
        column != table.columns.end()) {
      column->leads_index = true;
      column->leads_primary_key |= text_at(row, 3) == "PRIMARY";
    }
  });
  for (const auto& [name, table] : by_name) {
    give_local_names(table->columns);
  }
}

// PREPARE takes only one statement, wherever the source's lexer thinks that the query's strings and comments end.
std::string as_user_statement(const std::string& statement) {
  return cat("SET sql_mode = 'ANSI_QUOTES,PIPES_AS_CONCAT,NO_BACKSLASH_ESCAPES', @lu = ", literal(statement),
             "; PREPARE lu FROM @lu; EXECUTE lu; SET sql_mode = ''");
}

TableInfo read_query(Connection& connection, const std::string& query) {
  TableInfo table{.query = query};
  connection.send(as_user_statement(cat("SELECT * FROM ", table.sql(), " LIMIT 0")));
  while (connection.next_result()) {
    for (const MYSQL_FIELD& field : connection.fields()) {
      table.columns.push_back({.name = from_utf8(field.name),
                               .local_name = {},
                               .data_type = data_type_of(field),
                               .is_unsigned = (field.flags & UNSIGNED_FLAG) != 0,
                               .precision = field.type == MYSQL_TYPE_BIT ? static_cast<int>(field.length) : 0,
                               .scale = MAX_TIMESTAMP_PRECISION});
    }
    connection.all_rows();
  }
  give_local_names(table.columns);
  return table;
}

}  // namespace lu::source_mysql
