// Builds the statement that carries out a difference in an environment, and moves its sequences past the new values.
//
// All rows change in one statement, at whose end the environment checks its foreign keys, so cycles need no order.
// Parents still come first, for the triggers that look at a parent row.
#include "target_remote/environment_target.hpp"

namespace lu::target_remote {
namespace {

constexpr std::string_view at_place =
    R"(t.ctid = n."lu tid"::pg_catalog.tid AND t.tableoid = n."lu table"::pg_catalog.oid)";

// Rows that give the same columns, as an array of text for each column.
struct Batch {
  ArrayText leaves;
  ArrayText tids;
  std::vector<ArrayText> values;
};

class StatementBuilder {
 public:
  StatementBuilder(const Database& database, std::deque<rows::StagedTable>& staged)
      : database_(database), staged_(staged), is_ordered_(staged.size()) {
    for (size_t table = 0; table < staged.size(); ++table) {
      order_after_parents(table);
    }
  }

  Command build(std::span<const write::Changes> changes, std::span<const Database::Sequence> sequences) {
    std::for_each(order_.rbegin(), order_.rend(),
                  [&](size_t table) { write(CMD_DELETE, table, changes[table].deletes); });
    std::ranges::for_each(order_, [&](size_t table) { write(CMD_UPDATE, table, changes[table].updates); });
    std::ranges::for_each(order_, [&](size_t table) { write(CMD_INSERT, table, changes[table].inserts); });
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

  // The steps run in the order in which the last SELECT counts their rows.
  void add_step(const std::string& sql) {
    counts_.push_back(cat("(SELECT pg_catalog.count(*) FROM step_", steps_.size(), ")"));
    steps_.push_back(cat("step_", steps_.size(), " AS MATERIALIZED (", sql, ")"));
  }

  std::map<Columns, Batch> batches_of(CmdType command, size_t table, const std::vector<uint32>& entries) {
    const TableDef& definition = database_.tables[table];
    std::vector<FmgrInfo> outputs;
    for (const Column& column : definition.columns) {
      outputs.push_back(pg::output_function(column.type));
    }
    std::map<Columns, Batch> batches;
    rows::MergedRow row(definition.width);
    Columns given;
    rows::RowMemory memory;
    const pg::PortableValues portable;
    for (const uint32 entry : entries) {
      memory.next_row();
      staged_[table].merge(entry, row);
      given.clear();
      for (const Column& column : definition.columns) {
        if (std::ranges::binary_search(row.given, column.position) &&
            !(command == CMD_UPDATE && column.always_identity)) {
          given.push_back(&column);
        }
      }
      Batch& batch = batches[given];
      if (const rows::Place place = staged_[table][entry].place; place.exists()) {
        batch.leaves.add(cat(definition.leaves[place.leaf]));
        batch.tids.add(
            cat("(", ItemPointerGetBlockNumber(&place.tid), ",", ItemPointerGetOffsetNumber(&place.tid), ")"));
      }
      batch.values.resize(given.size());
      for (size_t i = 0; i < given.size(); ++i) {
        const int position = given[i]->position;
        row.nulls[position]
            ? batch.values[i].add_null()
            : batch.values[i].add(
                  pg::call(OutputFunctionCall, &outputs[given[i] - definition.columns.data()], row.values[position]));
      }
    }
    return batches;
  }

  void write(CmdType command, size_t table, const std::vector<uint32>& entries) {
    for (auto& [given, batch] : entries.empty() ? std::map<Columns, Batch>{} : batches_of(command, table, entries)) {
      Names arrays;
      Names values;
      const Names names = names_of(given);
      Names aliases = names;
      for (size_t i = 0; i < names.size(); ++i) {
        arrays.push_back(command_.unnest(batch.values[i]));
        values.push_back(cat("n.", sql_name(names[i]), "::", database_.type_sql(table, names[i])));
      }
      if (command != CMD_INSERT) {
        arrays.insert(arrays.end(), {command_.unnest(batch.leaves), command_.unnest(batch.tids)});
        aliases.insert(aliases.end(), {"lu table", "lu tid"});
      }
      const std::string rows = cat("ROWS FROM (", join(arrays), ") n(", column_list("", aliases), ")");
      if (command == CMD_DELETE) {
        add_step(
            cat("DELETE FROM ", database_.relation_sql(table), " t USING ", rows, " WHERE ", at_place, " RETURNING 1"));
      } else if (command == CMD_UPDATE && !names.empty()) {
        add_step(cat("UPDATE ", database_.relation_sql(table), " t SET (", column_list("", names), ") = ROW(",
                     join(values), ") FROM ", rows, " WHERE ", at_place, " RETURNING 1"));
      } else if (!names.empty()) {
        add_step(cat("INSERT INTO ", database_.tables[table].from_sql, " (", column_list("", names),
                     ") OVERRIDING SYSTEM VALUE SELECT ", join(values), " FROM ", rows, " RETURNING 1"));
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
  std::vector<bool> is_ordered_;
  std::vector<size_t> order_;
  Command command_;
  Names steps_;
  Names counts_;
};

}  // namespace

Command EnvironmentTarget::write_statement() {
  return StatementBuilder(database_, staged_).build(changes_, sequences_);
}

}  // namespace lu::target_remote
