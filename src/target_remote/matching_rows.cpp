#include "target_remote/matching_rows.hpp"

#include "target_remote/statements.hpp"

namespace lu::target_remote {
namespace {

// The questions about one table that have values in the same columns.
struct MatchGroup {
  explicit MatchGroup(const Columns& columns) : keys(columns), reader(columns) {}

  rows::KeySet keys;
  rows::KeyReader reader;
  std::vector<MatchQuestion*> questions;  // by key
};

Error ambiguous_match(const Database& database, const MatchQuestion& question, std::string_view where) {
  const TableDef& table = database.tables[question.table];
  const Columns& columns = database.match_columns[question.table];
  const std::string values = join(columns, ", ", [&](const Column* column) {
    return question.row.nulls[column->position] ? "null"
                                                : pg::Value(column->type, question.row.values[column->position]).text();
  });
  Error error = Error(sqlstate::cardinality_violation,
                      cat("the match of table ", table.label, " by ", columns.size() == 1 ? "column " : "columns ",
                          join(names_of(columns), ", ", in_quotes), " is ambiguous"))
                    .with_detail(cat("Several rows ", where, " have (", join(names_of(columns)), ")=(", values, ")."))
                    .with_hint("Give lu.match_by columns that tell the rows apart.");
  error.schema = table.schema;
  error.table = table.name;
  error.column = columns.front()->name;
  return error;
}

Command select_group(const Database& database, size_t table, const Columns& given, const MatchGroup& group) {
  Command command;
  Match match = given.empty() ? Match{"(SELECT 1 AS number) k", "true"}
                              : match_keys(command, given, group.keys, group.keys.numbers());
  for (const Column* column : database.match_columns[table]) {
    if (std::ranges::count(given, column) == 0) {
      match.condition += cat(" AND t.", sql_name(column->name), " IS NULL");
    }
  }
  select_matching(command, database.relation_sql(table), match, names_of(group.questions.front()->wanted));
  return command;
}

void take_match(const Database& database, const source_pg::Result& answer, int row, MatchQuestion& question) {
  constexpr int first_value = 3;
  const std::string where = cat("in environment ", in_quotes(database.name));
  if (question.answer) {
    throw ambiguous_match(database, question, where);
  }
  Names& values = question.answer.emplace();
  for (int field = first_value; const Column* column : question.wanted) {
    if (PQgetisnull(answer.get(), row, field) != 0) {
      throw Error(sqlstate::null_not_allowed, cat("a matching row of table ", database.tables[question.table].label,
                                                  " ", where, " has no value in column ", in_quotes(column->name)))
          .with_hint("Rows are referenced by that column, so give it a value there.");
    }
    values.emplace_back(text_at(answer, row, field++));
  }
}

}  // namespace

void find_matching_rows(Database& database, std::span<MatchQuestion> questions) {
  std::map<std::pair<size_t, Columns>, MatchGroup> groups;
  for (MatchQuestion& question : questions) {
    Columns given = database.match_columns[question.table];
    for (const Column* column : given) {
      database.require_column(question.table, column->name);
    }
    std::erase_if(given, [&](const Column* column) { return question.row.nulls[column->position]; });
    MatchGroup& group = groups.try_emplace({question.table, given}, given).first->second;
    if (given.empty() ? !group.questions.empty() : !group.keys.insert(group.reader.read(question.row)).second) {
      throw ambiguous_match(database, question, "of the source");
    }
    group.questions.push_back(&question);
  }
  std::vector<Command> commands;
  commands.reserve(groups.size());
  for (const auto& [which, group] : groups) {
    commands.push_back(select_group(database, which.first, which.second, group));
  }
  const Results answers = commands.empty() ? Results{} : database.session.run(commands);
  for (size_t i = 0; const auto& [which, group] : groups) {
    const source_pg::Result& answer = answers.at(i++);
    for (int row = 0; row < PQntuples(answer.get()); ++row) {
      take_match(database, answer, row, *group.questions.at(key_position(answer, row)));
    }
  }
}

}  // namespace lu::target_remote
