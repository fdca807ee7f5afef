#pragma once

#include <span>
#include <string>
#include <string_view>
#include <type_traits>

namespace lu {

// Joins strings and integers into one string.
template <typename... Parts>
std::string cat(const Parts&... parts) {
  std::string text;
  const auto append = [&text]<typename Part>(const Part& part) {
    if constexpr (std::is_integral_v<Part> && !std::is_same_v<Part, char>) {
      text += std::to_string(part);
    } else {
      text += part;
    }
  };
  (append(parts), ...);
  return text;
}

template <typename Range, typename Show>
std::string join(const Range& items, std::string_view separator, Show show) {
  std::string text;
  std::string_view before;
  for (const auto& item : items) {
    text += before;
    text += show(item);
    before = separator;
  }
  return text;
}

template <typename Range>
std::string join(const Range& items, std::string_view separator = ", ") {
  return join(
      items, separator, [](const auto& item) -> const auto& { return item; });
}

// A name as messages show it.
inline std::string in_quotes(std::string_view name) { return cat('"', name, '"'); }

// A name or a string as SQL text, whatever the server's version and settings.
std::string sql_name(std::string_view name);
std::string sql_name(std::string_view schema, std::string_view name);
std::string sql_literal(std::string_view text);
// The text of an array.
std::string array_literal(std::span<const std::string> elements);
// The text of a row, quoted only where PostgreSQL quotes it.
std::string row_literal(std::span<const std::string> fields);
// A string as an element in the text of an array.
std::string array_element(std::string_view text);

}  // namespace lu
