#include "write/comparison.hpp"

#include "transform/nested_text.hpp"

namespace lu::write {
namespace {

constexpr size_t examples_per_difference = 3;
// Among so many, the same examples are chosen in whatever order the rows arrive.
constexpr int64 max_example_candidates = 10'000;
constexpr int max_bytes_of_keyless_example = 200;

}  // namespace

DifferenceCounter::DifferenceCounter(const TableDef& table, Columns key) : table_(table), key_(std::move(key)) {
  for (const Column& column : table.columns) {
    if (!column.generated) {
      written_.push_back(column.position);
    }
  }
}

void DifferenceCounter::add(Difference difference, rows::Row row, std::span<const int> positions) {
  Found& found = found_.at(static_cast<size_t>(difference));
  if (++found.rows > max_example_candidates) {
    return;
  }
  const std::string example = example_of(row, positions);
  found.examples.emplace(example.size(), example);
  if (found.examples.size() > examples_per_difference) {
    found.examples.erase(std::prev(found.examples.end()));
  }
}

std::string DifferenceCounter::example_of(rows::Row row, std::span<const int> positions) const {
  const auto is_null = [&](const Column* column) { return row.nulls[column->position]; };
  const bool has_key = !key_.empty() && std::ranges::none_of(key_, is_null);
  Columns shown = has_key ? key_ : table_.all_columns();
  std::erase_if(shown, [&](const Column* column) {
    return !has_key && std::ranges::find(positions, column->position) == positions.end();
  });
  const pg::ScratchMemory memory;
  const pg::PortableValues portable;
  transform::PartTexts parts(shown.size());
  std::string text;
  for (size_t i = 0; i < shown.size(); ++i) {
    if (!is_null(shown[i])) {
      parts[i] = text = pg::Value(table_.find(shown[i]->name)->base_type, row.values[shown[i]->position]).text();
    }
  }
  if (!has_key || shown.size() > 1) {
    text = cat("(", transform::join_parts(parts, "()"), ")");
  }
  if (!has_key && text.size() > max_bytes_of_keyless_example) {
    text.resize(pg_mbcliplen(text.c_str(), max_bytes_of_keyless_example + 1, max_bytes_of_keyless_example));
    text += "...";
  }
  return text;
}

Comparison DifferenceCounter::result(int64 source_rows) const {
  const auto& [missing, extra, different] = found_;
  Comparison comparison{table_.oid, source_rows, missing.rows, extra.rows, different.rows};
  for (const Found& found : found_) {
    for (const auto& [size, example] : found.examples) {
      comparison.examples.push_back(example);
    }
  }
  return comparison;
}

}  // namespace lu::write
