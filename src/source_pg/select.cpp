// The SQL by which a PostgreSQL source is asked for rows by key.
//
// Keys travel as array parameters, and are compared with the operator of the source column's own type. A chained
// statement takes its keys from a subquery on its parent instead, so the source needs no answer from us in between.
#include "source_pg/postgres_source.hpp"

namespace lu::source_pg {
namespace {

// Few enough keys that the plan for "some keys" is right for them.
constexpr size_t max_keys_for_generic_plan = 100;
constexpr size_t keys_per_statement = 20'000;

// There are no arrays of arrays.
bool takes_key_array(const Selection& selection) {
  return selection.link.size() == 1 && pg::call(get_element_type, selection.link[0]->base_type) == InvalidOid;
}

std::string exists_in(const Selection& selection, const std::string& keys, bool cast_keys) {
  const std::string names = for_each_link_column(selection, ", ", [](auto, size_t n) { return cat("k", n); });
  const std::string matches = for_each_link_column(selection, " AND ", [&](const Column* column, size_t n) {
    return equals_key(selection, column, cat(R"("lu keys".k)", n), cast_keys);
  });
  return cat("EXISTS (SELECT FROM ", keys, R"( AS "lu keys" ()", names, ") WHERE ", matches, ")");
}

std::string given_keys_condition(const Selection& selection) {
  if (takes_key_array(selection)) {
    return equals_any(selection, selection.link[0], cat("$1::", selection.key_array_sql(selection.link[0])));
  }
  const std::string arrays = for_each_link_column(
      selection, ", ", [](auto, size_t n) { return cat("pg_catalog.unnest($", n, "::pg_catalog.text[])"); });
  return exists_in(selection, cat("ROWS FROM (", arrays, ")"), true);
}

std::string chained_condition(const Selection& selection, std::span<const std::string> key_queries) {
  const std::string keys = join(key_queries, " UNION ALL ");
  // An array gives one index scan. Without an index it would be searched once for each row, where a join hashes.
  if (takes_key_array(selection) && selection.is_indexed()) {
    return equals_any(selection, selection.link[0], cat("ARRAY(", keys, ")"));
  }
  return exists_in(selection, cat("(", keys, ")"), false);
}

std::string key_query(const Selection& selection, const std::string& condition, const Columns& columns) {
  // The default collation gives way to that of the column which the keys are compared with.
  const std::string list = join(columns, ", ", [&](const Column* column) {
    const std::string value =
        cat(selection.column_sql(column),
            selection.source_column(column).collation != InvalidOid ? R"( COLLATE pg_catalog."default")" : "");
    return column->is_list ? cat("pg_catalog.unnest(", value, ")") : value;
  });
  return cat("SELECT ", list, from_where(selection, condition), source::key_filter_sql(columns));
}

}  // namespace

std::vector<Statement> PostgresSource::select_by_keys(const Selection& selection, const rows::KeySet& keys,
                                                      std::span<const uint32> numbers) const {
  const std::vector<uint32> wanted = matchable(selection, keys, numbers);
  // Without an index each statement scans everything, so there is only one.
  const bool indexed = selection.is_indexed();
  const std::string condition = given_keys_condition(selection);
  std::vector<Statement> statements;
  const auto select_chunk = [&](std::span<const uint32> chunk) {
    Statement statement = select_where(selection, condition);
    statement.parameters = key_parameters(selection, keys, chunk);
    statement.reusable = indexed && chunk.size() <= max_keys_for_generic_plan;
    return statement;
  };
  source::add_in_chunks(statements, wanted, indexed ? keys_per_statement : wanted.size(), select_chunk);
  return statements;
}

bool PostgresSource::can_chain(const Selection& parent, const Columns& parent_columns, const Selection& child) const {
  const auto is_text = [](Oid type) { return type == TEXTOID || type == VARCHAROID; };
  for (size_t i = 0; i < parent_columns.size(); ++i) {
    const Column* const column = parent.from->find(parent_columns[i]->name);
    if (column == nullptr || child.link[i]->is_list) {
      return false;
    }
    const Oid from = parent_columns[i]->is_list ? parent.key_type(parent_columns[i]) : column->base_type;
    const Oid to = child.source_column(child.link[i]).base_type;
    if (!(from == to || (rows::is_integer(from) && rows::is_integer(to)) || (is_text(from) && is_text(to)))) {
      return false;
    }
  }
  return true;
}

std::vector<Statement> PostgresSource::select_chained(std::span<const source::Leg> legs) const {
  std::vector<Statement> statements;
  Names conditions;
  for (const source::Leg& leg : legs) {
    Names key_queries;
    for (const size_t feeder : leg.feeders) {
      key_queries.push_back(key_query(*legs[feeder].selection, conditions.at(feeder), leg.feeder_columns));
    }
    conditions.push_back(key_queries.empty() ? given_keys_condition(*leg.selection)
                                             : chained_condition(*leg.selection, key_queries));
    statements.emplace_back(select_where(*leg.selection, conditions.back())).reusable = true;
  }
  return statements;
}

}  // namespace lu::source_pg
