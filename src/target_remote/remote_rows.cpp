#include "target_remote/remote_rows.hpp"

#include "pg/user_sql.hpp"

namespace lu::target_remote {
namespace {

enum AnswerColumn : int { key_column, leaf_column, tid_column, first_value_column };

TableDef columns_there(TableDef table) {
  std::erase_if(table.columns, [](const Column& column) { return column.type_sql.empty(); });
  return table;
}

}  // namespace

RemoteTable::RemoteTable(const TableDef& table)
    : layout(rows::layout_of(table.columns, table.width)),
      table_(table),
      store_(static_cast<size_t>(work_mem) * 1024),
      map_(transform::Input::text, columns_there(table), table, {.only = table.all_columns()}),
      mapper_(map_),
      fields_(map_.items.size()),
      row_(table.width) {
  for (const transform::ColumnMap::Item& item : map_.items) {
    columns.push_back(item.column->name);
  }
}

rows::Place RemoteTable::place_of(const source_pg::Result& answer, int row) const {
  const auto oid = static_cast<Oid>(std::stoul(std::string(text_at(answer, row, leaf_column))));
  const auto leaf = std::ranges::lower_bound(table_.leaves, oid);
  if (leaf == table_.leaves.end() || *leaf != oid) {
    throw Error(sqlstate::wrong_state, cat("table ", table_.label, " was changed in the environment while it was read"))
        .with_hint("Run the task again.");
  }
  const Datum tid = pg::Value::parse(TIDOID, std::string(text_at(answer, row, tid_column))).datum();
  return {*reinterpret_cast<ItemPointer>(DatumGetPointer(tid)), static_cast<uint16>(leaf - table_.leaves.begin())};
}

rows::Row RemoteTable::keep(const source_pg::Result& answer, int row) {
  for (int column = first_value_column; rows::Field & field : fields_) {
    const bool is_null = PQgetisnull(answer.get(), row, column) != 0;
    field = is_null ? rows::Field{}
                    : rows::Field{PQgetvalue(answer.get(), row, column), PQgetlength(answer.get(), row, column)};
    ++column;
  }
  const rows::Row values = mapper_.map(fields_);
  if (const auto [kept, is_new] = rows_.try_emplace(place_of(answer, row).number()); is_new) {
    kept->second = store_.add(*rows::form_tuple(layout, values));
  }
  return values;
}

void RemoteRows::find(std::span<unit::Lookup> lookups, const unit::RowVisitor& visit) {
  std::vector<Command> commands;
  for (const unit::Lookup& lookup : lookups) {
    const unit::Link& link = links_[lookup.link];
    std::string relation = database_.relation_sql(link.table);
    if (link.population != nullptr && !link.population->filter.empty()) {
      relation =
          cat("(SELECT tableoid, ctid, * FROM ", relation, " WHERE ", pg::parenthesized(link.population->filter), ")");
    }
    for (const Column* column : link.columns) {
      database_.require_column(link.table, column->name);
    }
    std::vector<uint32> numbers(lookup.to - lookup.from);
    std::iota(numbers.begin(), numbers.end(), lookup.from);
    Command& command = commands.emplace_back();
    const write::Reference* const key = database_.key_behind(link);
    select_matching(command, relation,
                    key == nullptr ? match_keys(command, link.columns, lookup.keys, numbers)
                                   : match_end(command, *key, true, link.columns, lookup.keys, numbers),
                    tables_[link.table].columns);
    command.sql += locks_ && link.owns() ? " FOR UPDATE OF t" : "";
  }
  const Results answers = database_.session.run(commands);
  rows::RowMemory memory;
  for (size_t i = 0; unit::Lookup & lookup : lookups) {
    const source_pg::Result& answer = answers.at(i++);
    RemoteTable& table = tables_[links_[lookup.link].table];
    for (int row = 0; row < PQntuples(answer.get()); ++row) {
      memory.next_row();
      visit(lookup.link, lookup.from + key_position(answer, row), table.place_of(answer, row), table.keep(answer, row));
    }
    lookup.done = lookup.to;
  }
}

}  // namespace lu::target_remote
