// Lists of English words, and the ASCII that names and formats are made of.
#pragma once

#include "core/base.hpp"

namespace lu::infer {

inline bool is_digit(char byte) { return byte >= '0' && byte <= '9'; }
inline bool is_capital(char byte) { return byte >= 'A' && byte <= 'Z'; }
inline bool is_small(char byte) { return byte >= 'a' && byte <= 'z'; }
inline bool is_letter(char byte) { return is_small(byte) || is_capital(byte); }
inline bool is_ascii(char byte) { return static_cast<signed char>(byte) >= 0; }
inline bool is_alphanumeric(char byte) { return is_letter(byte) || is_digit(byte); }
inline char lowered(char byte) { return is_capital(byte) ? static_cast<char>(byte - 'A' + 'a') : byte; }
std::string lowered(std::string_view text);

// The pieces between any of the separators, without the empty ones.
std::vector<std::string_view> split(std::string_view text, std::string_view separators);

class WordList {
 public:
  // Takes a literal, with spaces between the words.
  explicit WordList(std::string_view words);

  [[nodiscard]] bool has(std::string_view word) const { return words_.contains(word); }
  [[nodiscard]] bool has_any(std::span<const std::string> words) const;
  // Also takes the plural of one of its words.
  [[nodiscard]] bool has_noun(std::string_view word) const;

 private:
  std::unordered_set<std::string_view> words_;
};

// The noun, and all that may be its plural. It may end a longer word, as in `salesperson`.
Names singular_and_plurals(const std::string& noun);

}  // namespace lu::infer
