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

Names names_of(const Columns& columns) {
  Names names;
  std::ranges::transform(columns, std::back_inserter(names), &Column::name);
  return names;
}

}  // namespace lu
