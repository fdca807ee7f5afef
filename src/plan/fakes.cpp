#include "plan/fakes.hpp"

#include "plan/numerals.hpp"

namespace lu::plan {
namespace {

constexpr int digit_count = 10;
constexpr int letter_count = 26;

char pick(Random& random, std::string_view choices) { return choices[random.below(choices.size())]; }

std::string fake_word(Random& random) {
  std::string word;
  for (int syllable = 0; syllable < 3; ++syllable) {
    word += pick(random, "bdfghjklmnprstvz");
    word += pick(random, "aeiou");
  }
  return word + pick(random, "klmnrstx");
}

std::string capitalized(std::string word) {
  word.front() = static_cast<char>(word.front() - 'a' + 'A');
  return word;
}

// The text gives way to the token.
std::string fitted(std::string text, const std::string& token, char separator, size_t length) {
  text.resize(std::min(text.size(), token.empty() ? length : length - std::min(length, token.size() + 1)));
  text.erase(text.find_last_not_of(' ') + 1);
  if (!text.empty() && !token.empty()) {
    text += separator;
  }
  return (text + token).substr(0, length);
}

// A character that is to be replaced.
struct Symbol {
  size_t place;  // of the byte that is to take the value
  int size;      // of its alphabet
  int value;
};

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

// NOLINTBEGIN(readability-magic-numbers): SplitMix64, over each word of the seed in turn
std::uint64_t Random::next() {
  std::uint64_t& word = seed_.at(count_++ % seed_.size());
  std::uint64_t mixed = word += 0x9e3779b97f4a7c15U + 2 * count_;
  mixed = (mixed ^ (mixed >> 30U)) * 0xbf58476d1ce4e5b9U;
  mixed = (mixed ^ (mixed >> 27U)) * 0x94d049bb133111ebU;
  return mixed ^ (mixed >> 31U);
}
// NOLINTEND(readability-magic-numbers)

std::string fake_token(Random& random, size_t length) {
  std::string token;
  while (token.size() < length) {
    token += pick(random, "abcdefghijklmnopqrstuvwxyz0123456789");
  }
  return token;
}

std::string fake_name(Random& random, size_t words, Room room) {
  std::string name = capitalized(fake_word(random));
  for (size_t word = 1; word < words; ++word) {
    name += ' ' + capitalized(fake_word(random));
  }
  return fitted(name, room.is_unique ? fake_token(random) : "", ' ', room.length);
}

std::string fake_address(Random& random, Room room) {
  constexpr std::array kinds{"Street", "Road", "Avenue", "Lane", "Way", "Drive"};
  constexpr int house_numbers = 999;
  std::string address = std::to_string(1 + random.below(house_numbers));
  address += ' ' + capitalized(fake_word(random));
  address += cat(' ', kinds.at(random.below(kinds.size())));
  return fitted(address, room.is_unique ? fake_token(random) : "", ' ', room.length);
}

std::string fake_email(Random& random, Room room) {
  constexpr std::string_view usual = "@example.com";
  const std::string_view domain = room.length >= shortest_unique_text + usual.size() ? usual : "@x.test";
  const std::string word = fake_word(random);
  const std::string token = fake_token(random);
  return room.length <= domain.size() ? token.substr(0, room.length)
                                      : cat(fitted(word, token, '.', room.length - domain.size()), domain);
}

std::string same_format(std::string_view text, Replace replace, const KeyedHash& hash, FirstCharacter first_character) {
  std::string result;  // with the first of its alphabet for each symbol
  std::string format;
  std::vector<Symbol> symbols;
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
  permute(symbols, format, hash);
  for (const Symbol& symbol : symbols) {
    result[symbol.place] = static_cast<char>(result[symbol.place] + symbol.value);
  }
  return result;
}

// Permuting again until the result is valid is itself a permutation of the valid numbers.
std::string same_format_number(std::string_view number, std::string_view max, const KeyedHash& hash) {
  const bool is_negative = number.starts_with('-');
  const std::string_view given = number.substr(is_negative ? 1 : 0);
  const auto is_valid = [&](const std::string& digits) {
    const bool has_leading_zero = digits.size() > 1 && digits[0] == '0' && digits[1] != '.';
    const bool is_negative_zero = is_negative && digits.find_first_not_of("0.") == std::string::npos;
    return digits == given || !(has_leading_zero || is_negative_zero || (digits.size() == max.size() && digits > max));
  };
  std::string digits(given);
  do {
    digits = same_format(digits, Replace::digits, hash, [](std::string_view) { return Character(); });
  } while (!is_valid(digits));
  return cat(is_negative ? "-" : "", digits);
}

}  // namespace lu::plan
