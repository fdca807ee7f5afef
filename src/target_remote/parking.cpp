// Frees the unique values that pass from one row to another, where rows cannot be deleted and inserted again.
//
// The environment checks a unique index row by row, so a statement fails if it gives a row a value that another has yet
// to give up. Here each row is first offered its new values, in both directions of the list, which settles a flag that
// moves and a list that shifts. A row that is still blocked is part of a cycle, and takes the first stand-in value that
// the environment's constraints accept. The write that follows in the same transaction gives every row its real values.
#include "target_remote/write_statement.hpp"

namespace lu::target_remote {
namespace {

constexpr std::string_view random_text = "pg_catalog.md5(pg_catalog.random()::pg_catalog.text)";

bool is_ordered(Oid type) {
  return rows::is_exact_number(type) || type == FLOAT4OID || type == FLOAT8OID || type == DATEOID ||
         type == TIMESTAMPOID || type == TIMESTAMPTZOID || type == TIMEOID;
}

// What follows an integer that is added to a value of an ordered type.
std::string_view unit_sql(Oid type) {
  return type == TIMESTAMPOID || type == TIMESTAMPTZOID || type == TIMEOID ? " * interval '1 second'" : "";
}

// Two values that no row is likely to have or to get. `part` numbers the column's variables.
std::array<std::string, 2> stand_ins(const Column& column, size_t part) {
  const Oid type = column.base_type;
  if (is_ordered(type)) {
    const std::string step = cat("parked", unit_sql(type));
    return {cat("highest_", part, " + ", step), cat("lowest_", part, " - ", step)};
  }
  if (type == BOOLOID) {
    return {"false", "true"};
  }
  const std::string old = cat("t.", sql_name(column.name), "::pg_catalog.text");
  // The first keeps the form of most texts, and the second their length.
  return {cat("'x' || parked || ", old), type == UUIDOID
                                             ? std::string(random_text)
                                             : cat("pg_catalog.left(", random_text, ", pg_catalog.length(", old, "))")};
}

// Builds the block for rows that change the same columns.
class ParkingBlock {
 public:
  ParkingBlock(const Database& database, size_t table) : relation_(database.relation_sql(table)) {}

  void add_key(const Column& column, ArrayText& texts) {
    conditions_.push_back(cat("t.", sql_name(column.name), " ", column.equals_sql, " ", add_values(column, texts)));
  }

  // After the keys.
  void add_column(const Column& column, ArrayText& texts) {
    const size_t part = arrays_.size();
    const std::string name = sql_name(column.name);
    const auto assignment = [&](std::string_view value) { return cat(name, " = (", value, ")::", column.type_sql); };
    new_values_.push_back(assignment(add_values(column, texts)));
    if (is_ordered(column.base_type)) {
      for (const auto& [variable, aggregate] : {std::pair("highest_", "max"), std::pair("lowest_", "min")}) {
        variables_ +=
            cat(variable, part, " ", column.type_sql, " := (SELECT pg_catalog.", aggregate, "(a.v) FROM (SELECT t.",
                name, " FROM ", relation_, " t UNION ALL SELECT ", arrays_.back(), "::", column.type_sql, ") a(v));\n");
      }
    }
    const std::array<std::string, 2> others = stand_ins(column, part);
    const std::string joint = is_ordered(column.base_type) ? above_all(column.base_type, part) : others[0];
    stand_ins_.push_back(assignment(column.not_null ? joint : "NULL"));
    const std::string exit = cat("EXIT column_", part);
    by_column_ += cat("<<column_", part, ">> BEGIN\n", offer(assignment(others[0]), exit),
                      offer(assignment(others[1]), exit), "END;\n");
  }

  // A row gets stand-ins for all columns at once, which a CHECK on several may need, or else for each that takes one.
  [[nodiscard]] std::string text(size_t rows) const {
    constexpr std::string_view next_row = "is_free[n.number] := true; CONTINUE";
    return cat(
        "#variable_conflict use_variable\nDECLARE n record; parked integer := 0; width integer := ", arrays_.size(),
        ";\n", "is_free boolean[] := pg_catalog.array_fill(false, ARRAY[", rows, "]);\n", variables_, "BEGIN ", start_,
        "FOR pass IN 1..2 LOOP FOR n IN SELECT * FROM ROWS FROM (", join(arrays_), ") WITH ORDINALITY r(",
        join(aliases_), ", number) ORDER BY r.number * (3 - 2 * pass) LOOP\nCONTINUE WHEN is_free[n.number];\n",
        offer(join(new_values_), next_row), "CONTINUE WHEN pass = 1; parked := parked + 1;\n",
        offer(join(stand_ins_), next_row), by_column_, "END LOOP; END LOOP; END");
  }

 private:
  // Columns of one type rise together, each a little above the one before, as the bounds of a period must.
  std::string above_all(Oid type, size_t part) {
    const size_t first = first_of_type_.try_emplace(type, part).first->second;
    if (first != part) {
      start_ += cat("highest_", first, " := greatest(highest_", first, ", highest_", part, ");\n");
    }
    return cat("highest_", first, " + (parked * width + ", part - first, ")", unit_sql(type));
  }

  // Returns the current row's value.
  std::string add_values(const Column& column, ArrayText& texts) {
    const size_t part = arrays_.size();
    variables_ += cat("texts_", part, " pg_catalog.text[] := ", sql_literal(texts.finish()), ";\n");
    arrays_.push_back(cat("pg_catalog.unnest(texts_", part, ")"));
    aliases_.push_back(cat("part", part));
    return cat("n.part", part, "::", column.type_sql);
  }

  [[nodiscard]] std::string offer(std::string_view assignments, std::string_view if_accepted) const {
    return cat("BEGIN UPDATE ", relation_, " t SET ", assignments, " WHERE ", join(conditions_, " AND "), "; ",
               if_accepted,
               ";\nEXCEPTION WHEN integrity_constraint_violation OR data_exception OR raise_exception THEN END;\n");
  }

  std::string relation_;
  std::string variables_;
  std::string start_;
  std::map<Oid, size_t> first_of_type_;
  Names arrays_;
  Names aliases_;
  Names conditions_;
  Names new_values_;  // as assignments
  Names stand_ins_;
  std::string by_column_;
};

}  // namespace

Command parking_statement(const Database& database, size_t table, rows::StagedTable& staged, const Columns& columns,
                          std::span<const uint32> entries) {
  ParkingBlock block(database, table);
  for (size_t i = 0; ArrayText & texts : value_arrays(staged, staged.key_columns(), entries)) {
    block.add_key(*staged.key_columns()[i++], texts);
  }
  for (size_t i = 0; ArrayText & texts : value_arrays(staged, columns, entries)) {
    database.require_column(table, columns[i]->name);
    block.add_column(*columns[i++], texts);
  }
  return {cat("DO ", sql_literal(block.text(entries.size())))};
}

}  // namespace lu::target_remote
