// Builds the statement that carries out a difference in an environment, and moves its sequences past the new values.
//
// All rows change in one statement, at whose end the environment checks its foreign keys, so cycles need no order.
// Parents still come first, for the triggers that look at a parent row.
#include "target_remote/write_statement.hpp"

#include "target_remote/statements.hpp"

namespace lu::target_remote {
namespace {

// Rows that give the same columns, and are found in the same way.
struct Batch {
  Columns given;
  bool is_found_by_key;

  auto operator<=>(const Batch&) const = default;  // NOLINT(modernize-use-nullptr): clang-tidy 14 misreads <=>
};

// The rows `n` of a batch.
struct BatchSql {
  std::string rows;
  Names values;
  std::string condition;  // that joins the present rows `t` to them
};

class StatementBuilder {
 public:
  StatementBuilder(const Database& database, std::deque<rows::StagedTable>& staged, bool rows_may_move)
      : database_(database), staged_(staged), rows_may_move_(rows_may_move), is_ordered_(staged.size()) {
    for (size_t table = 0; table < staged.size(); ++table) {
      order_after_parents(table);
    }
  }

  // Rows give their unique values up before others take them.
  Command build(std::span<const TablePlan> plans, std::span<const Database::Sequence> sequences) {
    std::vector<Names> reinsertions(plans.size());
    std::for_each(order_.rbegin(), order_.rend(), [&](size_t table) {
      remove(table, plans[table].changes.deletes);
      reinsertions[table] = take_out(table, plans[table].reinserts);
    });
    std::ranges::for_each(order_, [&](size_t table) { update(table, plans[table].changes.updates); });
    for (const size_t table : order_) {
      std::ranges::for_each(reinsertions[table], [&](const std::string& sql) { add_step(sql); });
      insert(table, plans[table].changes.inserts);
    }
    std::ranges::for_each(sequences, [&](const Database::Sequence& sequence) { advance(sequence); });
    command_.sql = steps_.empty() ? "SELECT" : cat("WITH ", join(steps_, ",\n"), "\nSELECT ", join(counts_, " + "));
    return std::move(command_);
  }

 private:
  // NOLINTNEXTLINE(misc-no-recursion): each table is entered once
  void order_after_parents(size_t table) {
    if (table == write::outside || is_ordered_[table]) {
      return;
    }
    is_ordered_[table] = true;
    for (const size_t reference : database_.references.leaving[table]) {
      order_after_parents(database_.references.all[reference].parent.table);
    }
    order_.push_back(table);
  }

  // The steps run in the order in which the last SELECT counts their rows. Where rows may have moved, one that is not
  // found makes it divide by zero.
  void add_step(const std::string& sql, std::optional<size_t> rows_to_find = std::nullopt) {
    const std::string count = cat("(SELECT pg_catalog.count(*) FROM step_", steps_.size(), ")");
    counts_.push_back(rows_may_move_ && rows_to_find ? cat("1 / (", count, " = ", *rows_to_find, ")::integer") : count);
    steps_.push_back(cat("step_", steps_.size(), " AS MATERIALIZED (", sql, ")"));
  }

  std::map<Batch, std::vector<uint32>> batches_of(CmdType command, size_t table, const std::vector<uint32>& entries) {
    std::map<Batch, std::vector<uint32>> batches;
    rows::MergedRow row(database_.tables[table].width);
    rows::RowMemory memory;
    Batch batch{};
    for (const uint32 entry : entries) {
      memory.next_row();
      staged_[table].merge(entry, row);
      batch.given.clear();
      for (const Column& column : database_.tables[table].columns) {
        if (std::ranges::binary_search(row.given, column.position) &&
            !(command == CMD_UPDATE && column.always_identity)) {
          batch.given.push_back(&column);
        }
      }
      batch.is_found_by_key = rows_may_move_ && staged_[table][entry].has_key;
      batches[batch].push_back(entry);
    }
    return batches;
  }

  BatchSql sql_of(size_t table, const Batch& batch, const std::vector<uint32>& entries) {
    rows::StagedTable& staged = staged_[table];
    BatchSql sql;
    Names arrays;
    Names aliases;
    const auto add = [&](ArrayText& array, std::string_view type) {
      arrays.push_back(command_.unnest(array));
      aliases.push_back(cat("part", aliases.size()));
      return cat("n.", aliases.back(), "::", type);
    };
    for (size_t i = 0; ArrayText & array : value_arrays(staged, batch.given, entries)) {
      sql.values.push_back(add(array, database_.type_sql(table, batch.given[i++]->name)));
    }
    Names conditions;
    const auto match = [&](const std::string& left, std::string_view type, auto text_of) {
      ArrayText array;
      std::ranges::for_each(entries, [&](uint32 entry) { array.add(text_of(entry)); });
      conditions.push_back(cat(left, " ", add(array, type)));
    };
    const bool is_present = staged[entries.front()].place.exists();
    for (size_t part = 0; is_present && batch.is_found_by_key && part < staged.key_columns().size(); ++part) {
      const Column& column = *staged.key_columns()[part];
      match(cat("t.", sql_name(column.name), " ", column.equals_sql), column.type_sql,
            [&](uint32 entry) { return staged.keys().types()[part].text(staged.keys()[entry][part]); });
    }
    if (is_present && !batch.is_found_by_key) {
      match("t.ctid =", "pg_catalog.tid", [&](uint32 entry) { return tid_text(staged[entry].place); });
      match("t.tableoid =", "pg_catalog.oid",
            [&](uint32 entry) { return cat(staged.table().leaves[staged[entry].place.leaf]); });
    }
    sql.rows = cat("ROWS FROM (", join(arrays), ") n(", join(aliases), ")");
    sql.condition = join(conditions, " AND ");
    return sql;
  }

  [[nodiscard]] std::string delete_sql(size_t table, const BatchSql& sql, std::string_view returned) const {
    return cat("DELETE FROM ", database_.relation_sql(table), " t USING ", sql.rows, " WHERE ", sql.condition,
               " RETURNING ", returned);
  }

  [[nodiscard]] std::string insert_sql(size_t table, const Names& columns, std::string_view select) const {
    return cat("INSERT INTO ", database_.tables[table].from_sql, " (", column_list("", columns),
               ") OVERRIDING SYSTEM VALUE ", select, " RETURNING 1");
  }

  void remove(size_t table, const std::vector<uint32>& all) {
    for (const auto& [batch, entries] : batches_of(CMD_DELETE, table, all)) {
      add_step(delete_sql(table, sql_of(table, batch, entries), "1"), entries.size());
    }
  }

  // Returns the steps that put the rows back. Columns that are not given keep their values, as in an update.
  Names take_out(size_t table, const std::vector<uint32>& all) {
    Names insertions;
    for (const auto& [batch, entries] : batches_of(CMD_INSERT, table, all)) {
      BatchSql sql = sql_of(table, batch, entries);
      Names columns = names_of(batch.given);
      for (const Column& column : database_.described[table].columns) {
        if (!column.generated && std::ranges::count(batch.given, column.name, &Column::name) == 0) {
          columns.push_back(column.name);
          sql.values.push_back(cat("t.", sql_name(column.name)));
        }
      }
      for (size_t i = 0; i < columns.size(); ++i) {
        sql.values[i] += cat(" AS ", sql_name(columns[i]));
      }
      insertions.push_back(insert_sql(table, columns, cat("TABLE step_", steps_.size())));
      add_step(delete_sql(table, sql, join(sql.values)), entries.size());
    }
    return insertions;
  }

  void update(size_t table, const std::vector<uint32>& all) {
    for (const auto& [batch, entries] : batches_of(CMD_UPDATE, table, all)) {
      if (!batch.given.empty()) {
        const BatchSql sql = sql_of(table, batch, entries);
        add_step(cat("UPDATE ", database_.relation_sql(table), " t SET (", column_list("", names_of(batch.given)),
                     ") = ROW(", join(sql.values), ") FROM ", sql.rows, " WHERE ", sql.condition, " RETURNING 1"),
                 entries.size());
      }
    }
  }

  void insert(size_t table, const std::vector<uint32>& all) {
    for (const auto& [batch, entries] : batches_of(CMD_INSERT, table, all)) {
      if (!batch.given.empty()) {
        const BatchSql sql = sql_of(table, batch, entries);
        add_step(insert_sql(table, names_of(batch.given), cat("SELECT ", join(sql.values), " FROM ", sql.rows)));
      }
    }
  }

  // Only nextval tells where a sequence is that has just been restarted. The new value stays on its stride.
  void advance(const Database::Sequence& sequence) {
    if (!sequence.feed.furthest) {
      return;
    }
    const std::string name = cat(sequence.feed.sequence, "::pg_catalog.regclass");
    const std::string far = cat("'", *sequence.feed.furthest, "'::pg_catalog.int8");
    const std::string stride = cat("(", sequence.feed.increment, ")");
    const std::string_view is_past = sequence.feed.increment > 0 ? " >= " : " <= ";
    const std::string if_behind = sequence.is_readable ? cat(" WHERE (pg_catalog.pg_sequence_last_value(", name, ")",
                                                             is_past, far, ") IS NOT TRUE")
                                                       : "";
    add_step(cat("SELECT pg_catalog.setval(", name, ", next + (", far, " - next) / ", stride, " * ", stride,
                 ") FROM (SELECT pg_catalog.nextval(", name, ") AS next", if_behind, " OFFSET 0) taken WHERE ", far,
                 is_past, "next"));
  }

  const Database& database_;
  std::deque<rows::StagedTable>& staged_;
  bool rows_may_move_;
  std::vector<bool> is_ordered_;
  std::vector<size_t> order_;
  Command command_;
  Names steps_;
  Names counts_;
};

}  // namespace

std::vector<ArrayText> value_arrays(rows::StagedTable& staged, const Columns& columns,
                                    std::span<const uint32> entries) {
  std::vector<FmgrInfo> outputs;
  for (const Column* column : columns) {
    outputs.push_back(pg::output_function(column->type));
  }
  std::vector<ArrayText> arrays(columns.size());
  rows::MergedRow row(staged.width());
  rows::RowMemory memory;
  const pg::PortableValues portable;
  for (const uint32 entry : entries) {
    memory.next_row();
    staged.merge(entry, row);
    for (size_t i = 0; i < columns.size(); ++i) {
      const int position = columns[i]->position;
      row.nulls[position] ? arrays[i].add_null()
                          : arrays[i].add(pg::call(OutputFunctionCall, &outputs[i], row.values[position]));
    }
  }
  return arrays;
}

Command write_statement(const Database& database, std::deque<rows::StagedTable>& staged,
                        std::span<const TablePlan> plans, std::span<const Database::Sequence> sequences,
                        bool rows_may_move) {
  return StatementBuilder(database, staged, rows_may_move).build(plans, sequences);
}

}  // namespace lu::target_remote
