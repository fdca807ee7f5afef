// The SQL that reads a population's rows.
#pragma once

#include "fetch/decoder.hpp"
#include "rows/key_set.hpp"

namespace lu::fetch {

struct Selection {
  SourceKind kind = SourceKind::postgres;
  std::shared_ptr<const Shape> shape;
  std::shared_ptr<const Projection> projection;
  rows::Columns link;                // the columns that keys restrict
  std::vector<std::string> filters;  // the user's conditions
  std::string context;
};

// `[ONLY] name`, or the query in parentheses.
std::string relation_sql(const Selection& selection);

// Statements that together return the rows with these keys. Those of other wrappers may return further rows.
std::vector<Statement> select_by_keys(const Selection& selection, const rows::KeySet& keys,
                                      std::span<const uint32> numbers);

// The lowest values of the one link column, which is all that the projection holds.
// With a seed, values that it picks at random.
Statement select_first_keys(const Selection& selection, int64 limit, std::optional<int64> seed = std::nullopt);

// For chaining on a PostgreSQL source. A condition restricts the link columns to the keys in the parameters, or to
// those that other conditions' rows hold.
std::string given_keys_condition(const Selection& selection);
std::string chained_condition(const Selection& selection, std::span<const std::string> key_queries);
std::string key_query(const Selection& selection, const std::string& condition, const rows::Columns& columns);
Statement select_where(const Selection& selection, const std::string& condition);
std::vector<std::string> key_parameters(const Selection& selection, const rows::KeySet& keys,
                                        std::span<const uint32> numbers);

// Whether the source compares the two sides of a link as we do.
bool can_chain(const Selection& parent, const rows::Columns& parent_columns, const Selection& child);

}  // namespace lu::fetch
