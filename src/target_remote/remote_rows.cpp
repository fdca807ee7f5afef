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
    Names types;
    for (const Column* column : link.columns) {
      types.push_back(database_.type_sql(link.table, column->name));
    }
    std::vector<uint32> numbers(lookup.to - lookup.from);
    std::iota(numbers.begin(), numbers.end(), lookup.from);
    commands.push_back(
        select_by_keys(relation, names_of(link.columns), types, lookup.keys, numbers, tables_[link.table].columns));
    commands.back().sql += locks_ && link.owns() ? " FOR UPDATE OF t" : "";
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

Command select_by_keys(const std::string& relation, const Names& columns, const Names& types, const rows::KeySet& keys,
                       std::span<const uint32> numbers, const Names& selected) {
  Command command;
  Names arrays;
  Names parts;
  Names casts;
  for (size_t part = 0; part < columns.size(); ++part) {
    ArrayText values;
    for (const uint32 number : numbers) {
      values.add(keys.types()[part].text(keys[number][part]));
    }
    arrays.push_back(command.unnest(values));
    parts.push_back(cat("part", part));
    casts.push_back(cat("k.part", part, "::", types[part]));
  }
  command.sql = cat("SELECT k.number - 1, t.tableoid, t.ctid", selected.empty() ? "" : ", ", column_list("t", selected),
                    " FROM ROWS FROM (", join(arrays), ") WITH ORDINALITY k(", join(parts), ", number) JOIN ", relation,
                    " t ON (", column_list("t", columns), ") = (", join(casts), ")");
  return command;
}

uint32 key_position(const source_pg::Result& answer, int row) {
  return std::stoul(std::string(text_at(answer, row, key_column)));
}

}  // namespace lu::target_remote
