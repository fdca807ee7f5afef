#include "core/text.hpp"

namespace lu {
namespace {

std::string doubling(std::string_view text, std::string_view special) {
  std::string result;
  for (const char character : text) {
    result.append(special.find(character) == std::string_view::npos ? 1 : 2, character);
  }
  return result;
}

}  // namespace

std::string sql_name(std::string_view name) { return cat('"', doubling(name, "\""), '"'); }

std::string sql_name(std::string_view schema, std::string_view name) {
  return cat(sql_name(schema), '.', sql_name(name));
}

std::string sql_literal(std::string_view text) {
  const bool has_backslash = text.find('\\') != std::string_view::npos;
  return cat(has_backslash ? "E'" : "'", doubling(text, "'\\"), '\'');
}

std::string array_literal(std::span<const std::string> elements) {
  return cat('{', join(elements, ",", array_element), '}');
}

std::string row_literal(std::span<const std::string> fields) {
  const auto field = [](const std::string& text) {
    const bool needs_quotes = text.empty() || text.find_first_of("\"\\(), \t\n\v\f\r") != std::string::npos;
    return needs_quotes ? cat('"', doubling(text, "\"\\"), '"') : text;
  };
  return cat('(', join(fields, ",", field), ')');
}

std::string array_element(std::string_view text) {
  std::string quoted = "\"";
  for (const char character : text) {
    quoted += character == '"' || character == '\\' ? "\\" : "";
    quoted += character;
  }
  return quoted + '"';
}

}  // namespace lu
