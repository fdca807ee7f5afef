#include "core/names.hpp"

#include <algorithm>
#include <iterator>
#include <span>

#include "core/error.hpp"
#include "core/text.hpp"

namespace lu {
namespace {

std::string lower_case(std::string text) {
  std::ranges::transform(text, text.begin(), [](char letter) {
    return letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
  });
  return text;
}

std::string as_identifier(const std::string& text) {
  if (text.size() < 3 || text.front() != '"' || text.back() != '"') {
    return lower_case(text);
  }
  std::string name;
  for (size_t i = 1; i + 1 < text.size(); i += text[i] == '"' ? 2 : 1) {
    name += text[i];
  }
  return name;
}

}  // namespace

std::string trimmed(std::string_view text) {
  constexpr std::string_view spaces = " \t\r\n";
  const size_t first = text.find_first_not_of(spaces);
  return first == std::string_view::npos ? ""
                                         : std::string(text.substr(first, text.find_last_not_of(spaces) - first + 1));
}

Names spellings(std::string_view given) {
  Names result{std::string(given), trimmed(given), as_identifier(trimmed(given))};
  result.erase(std::unique(result.begin(), result.end()), result.end());
  return result;
}

std::optional<std::string> match_name(const Names& names, std::string_view given) {
  for (const std::string& spelling : spellings(given)) {
    if (std::ranges::find(names, spelling) != names.end()) {
      return spelling;
    }
  }
  const std::string wanted = lower_case(trimmed(given));
  Names similar;
  std::ranges::copy_if(names, std::back_inserter(similar),
                       [&](const auto& name) { return lower_case(name) == wanted; });
  if (similar.size() > 1) {
    throw Error(sqlstate::invalid_parameter, cat("the name ", in_quotes(given), " is ambiguous"))
        .with_hint(cat("Write it exactly: ", join(similar, " or ", in_quotes), "."));
  }
  return similar.empty() ? std::nullopt : std::optional(similar.front());
}

std::string checked_new_name(std::string_view given, std::string_view kind) {
  constexpr size_t longest = 255;
  std::string name = trimmed(given);
  if (name.empty() || name.size() > longest) {
    throw Error(sqlstate::invalid_parameter, cat("the name of a ", kind, " must have 1 to ", longest, " bytes"))
        .with_hint("Choose another name.");
  }
  return name;
}

std::string short_list(const Names& items) {
  constexpr size_t most = 8;
  return items.size() <= most ? join(items)
                              : cat(join(std::span(items).first(most)), " and ", items.size() - most, " more");
}

}  // namespace lu
