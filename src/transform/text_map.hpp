// Maps values that a source has sent as text, outside any read, to what the local columns hold for them.
#pragma once

#include "transform/column_map.hpp"

namespace lu::transform {

// It takes a field for each of `columns`, in their order, and converts and masks them as `fetched` does. There is none
// if that does not read them all, or if one is money, whose text depends on its server's locale.
inline std::optional<ColumnMap> text_map(const ColumnMap& fetched, const Columns& columns) {
  std::vector<ColumnMap::Item> items;
  for (const Column* const column : columns) {
    const auto found =
        std::ranges::find_if(fetched.items, std::bind_front(&Column::is, column), &ColumnMap::Item::column);
    if (found == fetched.items.end() || found->is_amount) {
      return std::nullopt;
    }
    ColumnMap::Item& item = items.emplace_back(*found);
    if (!std::exchange(item.as_text, true) && item.converts && item.shape.kind == TypeShape::Kind::scalar) {
      item.shape = {.type = TEXTOID};
    }
    item.is_checked_link = false;
  }
  return ColumnMap(*fetched.target, std::move(items));
}

}  // namespace lu::transform
