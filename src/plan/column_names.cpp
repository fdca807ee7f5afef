#include "plan/column_names.hpp"

namespace lu::plan {
namespace {

enum class Sign : std::uint8_t { separator, small, capital, digit };

Sign sign_at(std::string_view name, size_t place) {
  const auto byte = static_cast<signed char>(place < name.size() ? name[place] : ' ');
  return byte < 0 || (byte >= 'a' && byte <= 'z') ? Sign::small
         : byte >= 'A' && byte <= 'Z'             ? Sign::capital
         : byte >= '0' && byte <= '9'             ? Sign::digit
                                                  : Sign::separator;
}

// The last capital of `IPAddress` starts a word, and that of `userIDs` does not.
bool starts_word(std::string_view name, size_t place) {
  const Sign before = place == 0 ? Sign::separator : sign_at(name, place - 1);
  const Sign sign = sign_at(name, place);
  if (before == Sign::capital && sign == Sign::capital) {
    return sign_at(name, place + 1) == Sign::small && name.substr(place + 1) != "s";
  }
  return sign != before && !(before == Sign::capital && sign == Sign::small);
}

}  // namespace

Names words_of(std::string_view name) {
  Names words;
  for (size_t place = 0; place < name.size(); ++place) {
    if (const Sign sign = sign_at(name, place); sign != Sign::separator) {
      std::string& word = starts_word(name, place) ? words.emplace_back() : words.back();
      word += sign == Sign::capital ? static_cast<char>(name[place] - 'A' + 'a') : name[place];
    }
  }
  return words;
}

Meaning meaning_of(std::string_view name) {
  // The beginnings of words, or with a final space whole ones.
  static const std::vector<std::pair<Meaning, std::vector<std::string_view>>> stems{
      {Meaning::retirement,
       {"delet",    "remov",   "destroy", "discard",  "trash",    "purg",     "archiv",  "suspen",
        "ban ",     "banned",  "blocked", "locked",   "disabl",   "deactiv",  "inactiv", "revo",
        "cancel",   "hidden",  "closed",  "reject",   "fail",     "error",    "spam",    "silenced",
        "void",     "obsole",  "retired", "terminat", "erased",   "anonymi",  "expired", "deprecat",
        "tombston", "isdelet", "merged",  "moved to", "replaced", "supersed", "deceased"}},
      {Meaning::expiry, {"expir", "until", "valid to ", "deadline"}},
      {Meaning::activity, {"active", "enabled", "visible"}},
      {Meaning::creation, {"creat", "insert", "added", "joined", "regist", "placed", "ordered"}},
      {Meaning::change, {"updat", "modif", "changed"}},
      {Meaning::start, {"start", "begin", "from ", "opened", "since"}},
      {Meaning::birth, {"birth", "born", "dob "}},
      {Meaning::identifier, {"id "}},
  };
  const std::string words = cat(' ', join(words_of(name), " "), ' ');
  for (const auto& [meaning, beginnings] : stems) {
    for (size_t space = 0; space + 1 < words.size(); space = words.find(' ', space + 1)) {
      const std::string_view rest = std::string_view(words).substr(space + 1);
      if (std::ranges::any_of(beginnings, [&](std::string_view stem) { return rest.starts_with(stem); })) {
        return meaning;
      }
    }
  }
  return Meaning::none;
}

}  // namespace lu::plan
