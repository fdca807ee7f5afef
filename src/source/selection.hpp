// What is read of one table or query, and the SELECT for it in PostgreSQL's SQL.
//
// A population's `query` and filters are PostgreSQL's SQL for every source, so the parts of a statement that hold them
// are shared here. How keys and slices restrict it is each source's own business.
#pragma once

#include "rows/key_set.hpp"
#include "source/snapshot.hpp"
#include "transform/column_map.hpp"

namespace lu::source {

struct Selection {
  // `[ONLY] name`, or the query in parentheses.
  [[nodiscard]] std::string relation_sql() const;
  [[nodiscard]] bool reads_children() const {
    return !(map->target->inherited && from->is_table && !from->partitioned);
  }
  // These take a column of the target.
  [[nodiscard]] const Column& source_column(const Column* column) const {
    return column->is_recast && !column->type_sql.empty() ? *column : *from->find_all({column->name}).front();
  }
  [[nodiscard]] std::string column_sql(const Column* column) const;
  // The source's type of one key in the column, and the name of an array of those.
  [[nodiscard]] Oid key_type(const Column* column) const;
  [[nodiscard]] std::string key_array_sql(const Column* column) const;
  [[nodiscard]] bool is_indexed() const;

  std::shared_ptr<const TableDef> from;
  std::shared_ptr<const transform::ColumnMap> map;
  std::string context;
  Columns link = {};                      // the columns that keys restrict
  Names filters = {};                     // the user's conditions
  std::vector<Oid> other_relations = {};  // children of the table whose rows are read for another target
  bool is_alone = false;                  // see read_alone()
};

// For a long read of a table that has no inheritance child: leaves out one that it gains after the snapshot, and
// notices one that it has gained before. That takes a statement for each snapshot. Call it before add_access().
void read_alone(Access& access, Selection& selection);

// Notes in `access` what reading the selection from one snapshot takes.
void add_access(Access& access, const Selection& selection);
// The part of that which also holds for a query: what its values need in order to be read as they were meant.
void add_value_needs(Access& access, const Selection& selection);

std::string from_where(const Selection& selection, const std::string& condition);
Statement select_where(const Selection& selection, const std::string& condition);
// One row of text values, which are aggregates over the whole selection.
Statement select_summary(const Selection& selection, const Names& values);
// The lowest keys of the link's columns, which are all that is read. With a seed, keys that it picks at random.
Statement select_first_keys(const Selection& selection, int64 limit, std::optional<int64> seed);

// The parts of statements that take keys.

// Without the keys that do not fit a narrower integer column of the source, which match nothing there.
std::vector<uint32> matchable(const Selection& selection, const rows::KeySet& keys, std::span<const uint32> numbers);
// The text of an array of one column of the keys.
std::string key_array(const Selection& selection, const rows::KeySet& keys, std::span<const uint32> numbers,
                      size_t column);
// One such array for each link column, of the keys that can match.
Names key_parameters(const Selection& selection, const rows::KeySet& keys, std::span<const uint32> numbers);
// The conditions that a link column holds one of an array of keys, or this key. With `casts`, that is given as text.
std::string equals_any(const Selection& selection, const Column* column, const std::string& array);
std::string equals_key(const Selection& selection, const Column* column, const std::string& key, bool casts);
// What to add to a condition, so that it holds only for the rows that have a key in these columns.
std::string key_filter_sql(const Columns& columns);

// `part` is given each column and its number, from 1.
template <typename Part>
std::string for_each_link_column(const Selection& selection, std::string_view separator, Part part) {
  size_t number = 0;
  return join(selection.link, separator, [&](const Column* column) { return part(column, ++number); });
}

template <typename Make>
void add_in_chunks(std::vector<Statement>& statements, std::span<const uint32> numbers, size_t size, Make make) {
  for (size_t start = 0; start < numbers.size(); start += size) {
    statements.push_back(make(numbers.subspan(start, std::min(size, numbers.size() - start))));
  }
}

}  // namespace lu::source
