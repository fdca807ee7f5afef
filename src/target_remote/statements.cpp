#include "target_remote/statements.hpp"

#include "pg/user_sql.hpp"

namespace lu::target_remote {
namespace {

// A key that has no equal in the columns' types becomes NULLs, and so matches nothing.
std::string key_rows(Command& command, const Columns& columns, const rows::KeySet& keys,
                     std::span<const uint32> numbers) {
  rows::KeyReader reader(keys.types(), columns);
  const rows::KeySet converted(columns);
  std::vector<ArrayText> values(columns.size());
  for (const uint32 number : numbers) {
    const rows::Key key = reader.convert(keys[number]);
    for (size_t part = 0; part < columns.size(); ++part) {
      key == nullptr ? values[part].add_null() : values[part].add(converted.types()[part].text(key[part]));
    }
  }
  Names arrays;
  Names parts;
  for (ArrayText& array : values) {
    parts.push_back(cat("part", arrays.size()));
    arrays.push_back(command.unnest(array));
  }
  return cat("ROWS FROM (", join(arrays), ") WITH ORDINALITY k(", join(parts), ", number)");
}

}  // namespace

Match match_keys(Command& command, const Columns& columns, const rows::KeySet& keys, std::span<const uint32> numbers) {
  Names conditions;
  for (const Column* column : columns) {
    const std::string value = cat("t.", sql_name(column->name));
    const std::string key = cat("k.part", conditions.size());
    conditions.push_back(column->is_list ? cat(value, "::", column->type_sql, " OPERATOR(pg_catalog.&&) ARRAY[", key,
                                               "]::", column->type_sql)
                                         : cat(value, " ", column->equals_sql, " ", key, "::", column->type_sql));
  }
  if (const KeyFilter* const filter = key_filter_of(columns)) {
    conditions.push_back(pg::parenthesized(
        pg::with_columns_replaced(filter->sql, [](const std::string& name) { return cat("t.", sql_name(name)); })));
  }
  return {key_rows(command, columns, keys, numbers), join(conditions, " AND ")};
}

Match match_end(Command& command, const write::Reference& reference, bool is_child, const Columns& key_columns,
                const rows::KeySet& keys, std::span<const uint32> numbers) {
  const ForeignKey& key = reference.key;
  if (key.comparisons.empty()) {  // a declared link
    return match_keys(command, (is_child ? reference.child : reference.parent).columns, keys, numbers);
  }
  Names conditions;
  for (size_t part = 0; part < key_columns.size(); ++part) {
    const std::string given = cat("k.part", part, "::", key_columns[part]->type_sql);
    const std::string stored = cat("t.", sql_name((is_child ? key.child_columns : key.parent_columns)[part]));
    conditions.push_back(is_child ? key.comparisons[part].sql(given, stored)
                                  : key.comparisons[part].sql(stored, given));
  }
  return {key_rows(command, key_columns, keys, numbers), join(conditions, " AND ")};
}

Match match_places(Command& command, const TableDef& table, std::span<const rows::Place> places) {
  ArrayText leaves;
  ArrayText tids;
  for (const rows::Place place : places) {
    leaves.add(cat(table.leaves[place.leaf]));
    tids.add(tid_text(place));
  }
  const Names arrays{command.unnest(leaves), command.unnest(tids)};
  return {cat("ROWS FROM (", join(arrays), ") WITH ORDINALITY k(leaf, tid, number)"),
          "t.ctid = k.tid::pg_catalog.tid AND t.tableoid = k.leaf::pg_catalog.oid"};
}

std::string end_sql(const ForeignKey& key, bool is_child) {
  const ForeignKey::End& end = is_child ? key.child_table : key.parent_table;
  if (end.is_readable || !end.is_root_readable) {
    return cat(end.partitioned ? "" : "ONLY ", end.label);
  }
  return cat("(SELECT tableoid, ctid, * FROM ", sql_name(end.root_schema, end.root_name),
             " WHERE tableoid IN (SELECT relid FROM pg_catalog.pg_partition_tree('", is_child ? key.child : key.parent,
             "')))");
}

void select_matching(Command& command, const std::string& relation, const Match& match, const Names& selected) {
  command.sql = cat("SELECT k.number - 1, t.tableoid, t.ctid", selected.empty() ? "" : ", ", column_list("t", selected),
                    " FROM ", match.rows, " JOIN ", relation, " t ON ", match.condition);
}

uint32 key_position(const source_pg::Result& answer, int row) {
  return std::stoul(std::string(text_at(answer, row, 0)));
}

std::string tid_text(rows::Place place) {
  return cat("(", ItemPointerGetBlockNumber(&place.tid), ",", ItemPointerGetOffsetNumber(&place.tid), ")");
}

}  // namespace lu::target_remote
