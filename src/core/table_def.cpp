#include "core/base.hpp"

namespace lu {

Columns TableDef::find_all(const Names& names) const {
  Columns found;
  for (const std::string& column : names) {
    found.push_back(find(column));
    if (found.back() == nullptr) {
      throw Error(sqlstate::undefined_column, cat("table ", label, " has no column ", in_quotes(column)))
          .with_hint("If it was renamed or dropped, rename it back, or change the link with lu.link_population.");
    }
  }
  return found;
}

Columns TableDef::all_columns() const {
  Columns all;
  std::ranges::transform(columns, std::back_inserter(all), [](const Column& column) { return &column; });
  return all;
}

Columns TableDef::key_columns(const Names& key) const {
  Columns found = find_all(key);
  if (const auto recast = recast_keys.find(key); recast != recast_keys.end()) {
    for (const Column& column : recast->second) {
      std::ranges::replace(found, find(column.name), &column);
    }
  }
  return found;
}

bool TableDef::nulls_are_equal(const Columns& key) const {
  return std::ranges::count(keys_with_equal_nulls, names_of(key)) > 0;
}

std::string ForeignKey::Comparison::sql(std::string_view parent_value, std::string_view child_value) const {
  return cat("(", parent_value, ")::", parent_type_sql, " ", operator_sql, " (", child_value, ")::", child_type_sql,
             collation_sql.empty() ? "" : " COLLATE ", collation_sql);
}

std::string ForeignKey::obstacle() const {
  if (has_period) {
    return "which has a PERIOD";
  }
  const auto other = std::ranges::find(comparisons, false, &Comparison::is_default);
  return other == comparisons.end() ? "" : cat("which compares with ", other->operator_sql);
}

Names names_of(const Columns& columns) {
  Names names;
  std::ranges::transform(columns, std::back_inserter(names), &Column::name);
  return names;
}

}  // namespace lu
