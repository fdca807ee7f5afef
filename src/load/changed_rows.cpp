#include "load/changed_rows.hpp"

#include "load/phases.hpp"
#include "transform/text_map.hpp"
#include "write/row_reader.hpp"

namespace lu::load {
namespace {

Columns changed_columns(const TableDef& table, const TablePlan& table_plan) {
  const Names& names = table_plan.changed->columns;
  return names == names_of(table_plan.key) ? table_plan.key : table.find_all(names);
}

std::string changed_values_sql(const ChangedRows& changed, size_t column) {
  std::string array = "{";
  for (size_t i = column; i < changed.keys.size(); i += changed.columns.size()) {
    array += i == column ? "" : ",";
    array += array_element({changed.keys[i].data, static_cast<size_t>(changed.keys[i].length)});
  }
  return sql_literal(array + '}');
}

// One statement, since two spellings of a key would find their row twice.
std::string changed_keys_sql(const source::Selection& selection, const Columns& columns, const ChangedRows& changed) {
  Names arrays;
  Names names;
  Names matches;
  for (const Column* const column : columns) {
    arrays.push_back(cat(changed_values_sql(changed, arrays.size()), "::", selection.key_array_sql(column)));
    names.push_back(cat("k", arrays.size()));
    matches.push_back(equals_key(selection, column, cat(R"("lu keys".)", names.back()), false));
  }
  if (columns.size() == 1) {
    return equals_any(selection, columns.front(), arrays.front());
  }
  return cat("EXISTS (SELECT FROM ROWS FROM (",
             join(arrays, ", ", [](const std::string& array) { return cat("pg_catalog.unnest(", array, ")"); }),
             R"() AS "lu keys" ()", join(names), ") WHERE ", join(matches, " AND "), ")");
}

transform::ColumnMap changed_key_map(const TablePlan& table_plan, const Columns& columns) {
  std::optional<transform::ColumnMap> map = transform::text_map(*table_plan.selection.map, columns);
  if (!map) {
    throw source::changed_meanwhile(sqlstate::undefined_column,
                                    cat("the key of table ", table_plan.selection.map->target->label, " has changed"));
  }
  return std::move(*map);
}

}  // namespace

void read_changed_rows(Plan& plan) {
  for (size_t table = 0; table < plan.tables.size(); ++table) {
    TablePlan& table_plan = plan.table_plans[table];
    if (const ChangedRows* const changed = table_plan.changed) {
      const Columns columns = plan.tables[table].find_all(changed->columns);
      changed_key_map(table_plan, columns);
      table_plan.slices = {changed_keys_sql(table_plan.selection, columns, *changed)};
      table_plan.estimated_rows = static_cast<int64>(changed->keys.size() / columns.size());
      table_plan.estimated_bytes = 0;
    }
  }
}

PlaceSet find_changed_rows(const Plan& plan, size_t table, Snapshot snapshot) {
  const pg::ScratchMemory memory;
  const TablePlan& table_plan = plan.table_plans[table];
  const Columns columns = changed_columns(plan.tables[table], table_plan);
  const transform::ColumnMap map = changed_key_map(table_plan, columns);
  transform::RowMapper mapper(map);
  rows::KeyReader reader(columns);
  rows::KeySet keys(columns);
  {
    rows::RowMemory row_memory;
    for (rows::Fields rest = table_plan.changed->keys; !rest.empty(); rest = rest.subspan(columns.size())) {
      row_memory.next_row();
      keys.insert(reader.read(mapper.map(rest.first(columns.size()))));
    }
  }
  PlaceSet places;
  const write::LocalTable local(plan.tables[table]);
  write::RowReader(local, snapshot).scan(columns, keys, [&](rows::Place place, rows::Row, uint32) {
    places.insert(place);
  });
  if (table_plan.filter.empty()) {
    return places;
  }
  Names tids;
  places.for_each([&](rows::Place place) {
    tids.push_back(cat('(', ItemPointerGetBlockNumber(&place.tid), ',', place.tid.ip_posid, ')'));
  });
  PlaceSet matching;
  filtered_rows(plan, table, cat("ctid OPERATOR(pg_catalog.=) ANY (", sql_literal(array_literal(tids)), ")"), snapshot)
      .for_each([&](rows::Place place) {
        if (places.contains(place)) {
          matching.insert(place);
        }
      });
  return matching;
}

}  // namespace lu::load
