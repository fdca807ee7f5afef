#include "plan/column_names.hpp"

namespace lu::plan {
namespace {

// In lower case, each between spaces. A capital after a small letter starts a word.
std::string words_in(std::string_view name) {
  std::string words = " ";
  bool follows_small = false;
  for (const char letter : name) {
    const bool is_small = letter >= 'a' && letter <= 'z';
    if (letter >= 'A' && letter <= 'Z') {
      words += cat(follows_small ? " " : "", static_cast<char>(letter - 'A' + 'a'));
    } else {
      words += is_small ? letter : ' ';
    }
    follows_small = is_small;
  }
  return words + ' ';
}

}  // namespace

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
  const std::string words = words_in(name);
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
