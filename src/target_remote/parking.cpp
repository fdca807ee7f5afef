// Frees the unique values that pass from one row to another, where rows cannot be deleted and inserted again.
//
// The environment checks a unique index row by row, so a statement fails if it gives a row a value that another has yet
// to give up. Here each row is first offered its new values, in both directions of the list, which settles a flag that
// moves and a list that shifts. A row that is still blocked is part of a cycle, and takes the first stand-in value that
// the environment's constraints accept. Where those are scarce, further passes hand them on from one cycle to the next.
// The write that follows in the same transaction gives every row its real values.
#include "target_remote/statements.hpp"
#include "target_remote/write_statement.hpp"

namespace lu::target_remote {
namespace {

constexpr std::string_view random_text = "pg_catalog.md5(pg_catalog.random()::pg_catalog.text)";

constexpr int max_passes = 6;
// Each is a subtransaction there. A batch that needs more is halved.
constexpr int max_tries_of_candidates = 5000;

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

// The row's text with each letter and digit moved on by `step`, which keeps nearly any pattern.
std::string rotated_sql(const std::string& text) {
  std::string alphabet;
  Names rotated;
  for (const std::string_view range : {"abcdefghijklmnopqrstuvwxyz", "ABCDEFGHIJKLMNOPQRSTUVWXYZ", "0123456789"}) {
    alphabet += range;
    rotated.push_back(
        cat("pg_catalog.substr('", range, range, "', step % ", range.size(), " + 1, ", range.size(), ")"));
  }
  return cat("pg_catalog.translate(", text, ", '", alphabet, "', ", join(rotated, " || "), ")");
}

// Queries for the texts of more values, for a column that takes only a few. They may read the row `t`.
Names candidate_queries(const Database& database, size_t table, const Column& column) {
  const TableDef& there = database.described[table];
  const std::string old = cat("t.", sql_name(column.name));
  Names queries;
  for (const ForeignKey& key : there.foreign_keys) {
    if (key.child_table.root == there.oid && key.child_columns == Names{column.name} && can_read(key.parent_table)) {
      const std::string parent = cat("p.", sql_name(key.parent_columns.front()), "::pg_catalog.text");
      const std::string parents = cat("SELECT ", parent, " FROM ", end_sql(key, false), " p");
      queries.push_back(cat(parents, " WHERE NOT EXISTS (SELECT FROM ", database.relation_sql(table), " c WHERE c.",
                            sql_name(column.name), "::pg_catalog.text = ", parent, ") LIMIT 20"));
      queries.push_back(cat(parents, " LIMIT 20"));
    }
  }
  if (is_ordered(column.base_type)) {
    queries.push_back(
        cat("SELECT (", old, " + step", unit_sql(column.base_type),
            ")::pg_catalog.text FROM pg_catalog.generate_series(-50, 50) step ORDER BY pg_catalog.abs(step)"));
    return queries;
  }
  queries.push_back(cat("SELECT enumlabel::pg_catalog.text COLLATE pg_catalog.\"default\" FROM pg_catalog.pg_enum",
                        " WHERE enumtypid = pg_catalog.pg_typeof(NULL::", column.type_sql, ")::pg_catalog.oid"));
  queries.push_back(cat("SELECT (pg_catalog.regexp_matches(pg_catalog.pg_get_constraintdef(oid), ",
                        sql_literal("'([^']*)'"), ", 'g'))[1]",
                        " FROM pg_catalog.pg_constraint WHERE contype = 'c' AND conrelid = '", there.oid, "'"));
  queries.push_back(cat("SELECT ", rotated_sql(cat(old, "::pg_catalog.text COLLATE pg_catalog.\"default\"")),
                        " FROM pg_catalog.generate_series(1, 25) step"));
  return queries;
}

// Builds the block for rows that change the same columns.
class ParkingBlock {
 public:
  ParkingBlock(const Database& database, size_t table) : relation_(database.relation_sql(table)) {}

  void add_key(const Column& column, ArrayText& texts) {
    conditions_.push_back(cat("t.", sql_name(column.name), " ", column.equals_sql, " ", add_values(column, texts)));
  }

  // After the keys.
  void add_column(const Column& column, ArrayText& texts, const Names& candidates) {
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
    by_column_ +=
        cat("<<column_", part, ">> BEGIN\n", offer(assignment(others[0]), exit), offer(assignment(others[1]), exit));
    for (const std::string& query : candidates) {
      // No value is taken that a row is to get. The query itself may overflow.
      by_column_ += cat("BEGIN FOR candidate IN SELECT c.v FROM ", relation_, " t, LATERAL (", query,
                        ") c(v) WHERE tries > 0 AND ", join(conditions_, " AND "),
                        " AND c.v COLLATE pg_catalog.\"C\" <> ALL (pg_catalog.array_remove(texts_", part, " || t.",
                        name, "::pg_catalog.text, NULL)) LOOP\ntries := tries - 1;\n",
                        offer(assignment("candidate"), exit), "END LOOP; EXCEPTION WHEN data_exception THEN END;\n");
    }
    by_column_ += "is_parked[n.number] := false; is_stuck := true; END;\n";
  }

  // A row gets stand-ins for all columns at once, which a CHECK on several may need, or else for each that takes one.
  [[nodiscard]] std::string text(size_t rows) const {
    return cat(
        "#variable_conflict use_variable\nDECLARE n record; parked integer := 0; width integer := ", arrays_.size(),
        ";\nis_final boolean[] := pg_catalog.array_fill(false, ARRAY[", rows, "]); is_parked boolean[] := is_final;\n",
        "is_stuck boolean; has_moved boolean; candidate pg_catalog.text; tries integer := ", max_tries_of_candidates,
        ";\n", variables_, "BEGIN ", start_, "FOR pass IN 1..", max_passes,
        " LOOP is_stuck := pass = 1; has_moved := pass < 3; FOR n IN SELECT * FROM ROWS FROM (", join(arrays_),
        ") WITH ORDINALITY r(", join(aliases_),
        ", number) ORDER BY r.number * (pass % 2 * 2 - 1) LOOP\nCONTINUE WHEN is_final[n.number];\n",
        offer(join(new_values_), "is_final[n.number] := true; has_moved := true; CONTINUE"),
        "CONTINUE WHEN pass = 1 OR is_parked[n.number]; parked := parked + 1; is_parked[n.number] := true;\n",
        offer(join(stand_ins_), "CONTINUE"), by_column_,
        "END LOOP; EXIT WHEN NOT (is_stuck AND has_moved); END LOOP; END");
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
    block.add_column(*columns[i], texts, candidate_queries(database, table, *columns[i]));
    ++i;
  }
  return {cat("DO ", sql_literal(block.text(entries.size())))};
}

}  // namespace lu::target_remote
