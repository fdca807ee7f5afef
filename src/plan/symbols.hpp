// Keyed permutations of the letters and digits of a value, for the masks that keep its format.
#pragma once

#include "plan/fakes.hpp"

namespace lu::plan {

inline constexpr int digit_count = 10;
inline constexpr int letter_count = 26;

// A character that is to be replaced.
struct Symbol {
  size_t place;  // of the byte that is to take the value
  int size;      // of its alphabet
  int value;
};

struct SplitText {
  std::string blank;   // the text, with the first of its alphabet for each symbol
  std::string format;  // all that the symbols do not say, but for letter case and the script of digits
  std::vector<Symbol> symbols;
};

SplitText split_text(std::string_view text, Replace replace, FirstCharacter first_character);
std::string joined(SplitText split);

// Distinct values stay distinct. Each `format` has a permutation of its own.
void permute(std::span<Symbol> symbols, const std::string& format, const KeyedHash& hash);
// The same, but no value stays as it is.
void derange(std::span<Symbol> symbols, const std::string& format, const KeyedHash& hash);

}  // namespace lu::plan
