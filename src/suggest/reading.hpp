// Reads many tables of a source in few round trips: whole, or a sample whose size does not grow with the table's.
#pragma once

#include "plan/json_path.hpp"
#include "suggest/survey.hpp"

namespace lu::suggest {

// What a receiver allocates in the current memory context is freed after each row.
struct FeedRead {
  const Feed* feed;
  source::Statement statement;
  std::function<void(rows::Fields)> receive;
};

// Returns the tables that the source's role may not read. Their receivers get no rows.
std::set<Oid> read_feeds(const source::Source& source, std::span<const FeedRead> reads);

source::Selection select_columns(const source::Source& source, const Feed& feed, const Columns& columns);

// The values come as source/texts gives them.
struct TextRead {
  const Feed* feed;
  Columns columns;
  std::function<void(rows::Fields)> receive;
  bool is_grouped = false;  // the sample has rows for each value of the first column, also a rare one
};

inline std::string_view text_of(const rows::Field& field) { return {field.data, static_cast<size_t>(field.length)}; }

// A table that may not be read is an error.
void read_whole(const source::Source& source, std::span<const TextRead> reads);
// A table that may not be read gets a warning.
void read_samples(const source::Source& source, std::span<const TextRead> reads);

// The paths of a column's masks. `takes_containers` is that of plan::JsonSelector.
std::vector<plan::JsonSelector> masked_paths(const transform::ColumnMasks& masks, bool takes_containers);
// The document with a null in place of all that these paths take.
std::string without_paths(std::string_view document, std::span<const plan::JsonSelector> paths);
// Each string and number in a document, or else the text itself.
void for_each_scalar(std::string_view text, bool is_json, const std::function<void(std::string_view)>& visit);

}  // namespace lu::suggest
