#include "infer/words.hpp"

namespace lu::infer {
namespace {

// The endings of a singular and its plural. A rule that does not apply to a noun gives a word that nobody uses.
constexpr std::array<std::pair<std::string_view, std::string_view>, 21> plural_endings{
    {{"", "s"},       {"", "es"},       {"y", "ies"},       {"f", "ves"},         {"fe", "ves"},
     {"is", "es"},    {"um", "a"},      {"on", "a"},        {"us", "i"},          {"ex", "ices"},
     {"ix", "ices"},  {"z", "zzes"},    {"man", "men"},     {"person", "people"}, {"child", "children"},
     {"ouse", "ice"}, {"foot", "feet"}, {"tooth", "teeth"}, {"goose", "geese"},   {"ox", "oxen"},
     {"eau", "eaux"}}};

}  // namespace

std::string lowered(std::string_view text) {
  std::string result(text);
  std::ranges::transform(result, result.begin(), [](char byte) { return lowered(byte); });
  return result;
}

std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> pieces;
  for (size_t start = text.find_first_not_of(separators); start != std::string_view::npos;) {
    const size_t end = text.find_first_of(separators, start);
    pieces.push_back(text.substr(start, end - start));
    start = text.find_first_not_of(separators, end);
  }
  return pieces;
}

WordList::WordList(std::string_view words) {
  const std::vector<std::string_view> all = split(words, " ");
  words_.insert(all.begin(), all.end());
}

bool WordList::has_any(std::span<const std::string> words) const {
  return std::ranges::any_of(words, [&](const std::string& word) { return has(word); });
}

bool WordList::has_noun(std::string_view word) const {
  return has(word) || std::ranges::any_of(plural_endings, [&](const auto& endings) {
           return word.ends_with(endings.second) &&
                  has(cat(word.substr(0, word.size() - endings.second.size()), endings.first));
         });
}

Names singular_and_plurals(const std::string& noun) {
  Names forms{noun};
  for (const auto& [singular, plural] : plural_endings) {
    if (noun.ends_with(singular)) {
      forms.push_back(cat(noun.substr(0, noun.size() - singular.size()), plural));
    }
  }
  return forms;
}

}  // namespace lu::infer
