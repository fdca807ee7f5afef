#include "plan/symbols.hpp"

#include "plan/numerals.hpp"

namespace lu::plan {
namespace {

void shift(std::span<Symbol> symbols, const Digest& digest) {
  Random random(digest);
  for (Symbol& symbol : symbols) {
    symbol.value = static_cast<int>((symbol.value + random.below(symbol.size)) % symbol.size);
  }
}

std::string with_values(std::string message, std::span<const Symbol> symbols) {
  for (const Symbol& symbol : symbols) {
    message += static_cast<char>(symbol.value);
  }
  return message;
}

// The ASCII alphabet that the replacement comes from, by its first character. Zero for a character that stays.
char alphabet_for(char32_t code, bool is_ascii, Replace replace) {
  if (replace == Replace::digits) {
    return !is_ascii && (code == 0 || is_other_numeral(code)) ? '0' : '\0';
  }
  if (!is_ascii || (code >= 'a' && code <= 'z')) {
    return 'a';
  }
  return code >= 'A' && code <= 'Z' ? 'A' : '\0';
}

}  // namespace

SplitText split_text(std::string_view text, Replace replace, FirstCharacter first_character) {
  std::string result;
  std::string format;
  std::vector<Symbol> symbols;
  result.reserve(text.size());
  format.reserve(text.size());
  symbols.reserve(text.size());
  while (!text.empty()) {
    const bool is_ascii = static_cast<signed char>(text.front()) >= 0;
    const auto [bytes, code] = is_ascii ? Character{1, static_cast<char32_t>(text.front())} : first_character(text);
    const std::string_view character = text.substr(0, bytes);
    text.remove_prefix(character.size());
    if (const std::optional<int> digit = digit_value(code)) {
      // In every encoding, the digits of a script differ in their last byte only.
      result += character;
      result.back() = static_cast<char>(result.back() - *digit);
      symbols.push_back({result.size() - 1, digit_count, *digit});
      format += '0';
    } else if (const char first = alphabet_for(code, is_ascii, replace); first != '\0') {
      symbols.push_back(
          {result.size(), first == '0' ? digit_count : letter_count, is_ascii ? character.front() - first : 0});
      format += is_ascii ? "a" : character;
      result += first;
    } else {
      format += character;
      result += character;
    }
  }
  return {std::move(result), std::move(format), std::move(symbols)};
}

std::string joined(SplitText split) {
  for (const Symbol& symbol : split.symbols) {
    split.blank[symbol.place] = static_cast<char>(split.blank[symbol.place] + symbol.value);
  }
  return std::move(split.blank);
}

// A Feistel network: each half is shifted by a hash of the other, which can be undone, so no two inputs meet. Long
// texts will not meet anyway, and take one hash.
void permute(std::span<Symbol> symbols, const std::string& format, const KeyedHash& hash) {
  constexpr size_t long_text = 32;
  constexpr int rounds = 8;
  if (symbols.size() >= long_text) {
    return shift(symbols, hash(with_values(format, symbols)));
  }
  std::span<Symbol> shifted = symbols.first(symbols.size() / 2);
  std::span<Symbol> other = symbols.subspan(shifted.size());
  for (int round = 0; round < rounds && !symbols.empty(); ++round) {
    shift(shifted, hash(with_values(cat(round, format), other)));
    std::swap(shifted, other);
  }
}

// The last symbol moves by at least one. Both steps can be undone, the second one first.
void derange(std::span<Symbol> symbols, const std::string& format, const KeyedHash& hash) {
  if (symbols.empty()) {
    return;
  }
  Symbol& last = symbols.back();
  const std::span<Symbol> others = symbols.first(symbols.size() - 1);
  const std::uint64_t step = 1 + hash(with_values(cat('d', format), others)).front() % (last.size - 1);
  last.value = static_cast<int>((last.value + step) % last.size);
  permute(others, with_values(format, {&last, 1}), hash);
}

}  // namespace lu::plan
