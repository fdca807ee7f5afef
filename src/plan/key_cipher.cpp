// Integers, UUIDs and other texts are each permuted among themselves. Where only some results will do, the cipher is
// applied again until one does. Such cycle walking is a permutation too, and is undone by walking back.
#include "plan/key_cipher.hpp"

#include <climits>
#include <cmath>

namespace lu::plan {
namespace {

constexpr std::uint32_t decimal_radix = 10;
constexpr std::string_view lower_hex_digits = "0123456789abcdef";
constexpr std::string_view upper_hex_digits = "0123456789ABCDEF";
// The version and the variant stay.
constexpr std::string_view uuid_pattern = "xxxxxxxx-xxxx-Vxxx-Vxxx-xxxxxxxxxxxx";

std::string secret_bytes(const Digest& secret) {
  std::string bytes;
  for (const std::uint64_t word : secret) {
    for (size_t place = sizeof word; place-- > 0;) {
      bytes += static_cast<char>(word >> (place * CHAR_BIT));
    }
  }
  return bytes;
}

// As PostgreSQL writes one.
bool is_integer_text(std::string_view text) {
  const std::string_view digits = text.substr(text.starts_with('-') ? 1 : 0);
  return text == "0" || (!digits.empty() && !digits.starts_with('0') &&
                         std::ranges::all_of(digits, [](char c) { return c >= '0' && c <= '9'; }));
}

// Whether it is too large for the smallest integer type that has numbers of its length.
bool exceeds_type(std::string_view integer) {
  using Limits = std::array<std::string_view, 3>;
  const Limits limits = integer.starts_with('-') ? Limits{"-32768", "-2147483648", "-9223372036854775808"}
                                                 : Limits{"32767", "2147483647", "9223372036854775807"};
  return std::ranges::any_of(limits,
                             [&](std::string_view limit) { return integer.size() == limit.size() && integer > limit; });
}

// The digits that it is written with, or none if it is no UUID in one letter case.
std::string_view digits_of_uuid(std::string_view text) {
  for (const std::string_view digits : {lower_hex_digits, upper_hex_digits}) {
    if (std::ranges::equal(text, uuid_pattern, [&](char c, char wanted) {
          return wanted == '-' ? c == '-' : digits.find(c) != std::string_view::npos;
        })) {
      return digits;
    }
  }
  return {};
}

// Characters that replace each other: `size` code points from `first`, or from `first_upper`.
struct KeyAlphabet {
  char32_t first;
  char32_t first_upper;
  std::uint32_t size;
};

// Greek has its final sigma in the middle. The last stands for any other script, each within its own block.
constexpr std::array<KeyAlphabet, 8> key_alphabets{{{U'0', U'0', 10},
                                                    {U'a', U'A', 26},
                                                    {U'α', U'Α', 17},
                                                    {U'τ', U'Τ', 6},
                                                    {U'а', U'А', 32},
                                                    {0x4E00, 0x4E00, 0x5200},  // Han
                                                    {0xAC00, 0xAC00, 0x2B80},  // Hangul
                                                    {0, 0, 128}}};
constexpr size_t other_scripts = key_alphabets.size() - 1;
constexpr size_t no_alphabet = key_alphabets.size();

// Punctuation and symbols, and the letters with accents, whose cases do not line up.
bool is_outside_scripts(char32_t code) {
  constexpr char32_t after_cyrillic = 0x500;
  constexpr char32_t more_accents = 0x1E00;
  constexpr char32_t after_symbols = 0x2C00;
  return code < after_cyrillic || (code >= more_accents && code < after_symbols);
}

struct KeyCharacter {
  size_t alphabet;
  char32_t base;  // the code point without the value
  std::uint16_t value;
};

KeyCharacter key_character(char32_t code) {
  for (size_t number = 0; number < other_scripts; ++number) {
    const KeyAlphabet& alphabet = key_alphabets.at(number);
    for (const char32_t first : {alphabet.first, alphabet.first_upper}) {
      if (code >= first && code - first < alphabet.size) {
        return {number, first, static_cast<std::uint16_t>(code - first)};
      }
    }
  }
  const auto value = static_cast<std::uint16_t>(code % key_alphabets.back().size);
  return is_outside_scripts(code) ? KeyCharacter{no_alphabet, code, 0}
                                  : KeyCharacter{other_scripts, code - value, value};
}

// NOLINTBEGIN(readability-magic-numbers): UTF-8
std::vector<KeyCharacter> key_characters(std::string_view text) {
  std::vector<KeyCharacter> characters;
  characters.reserve(text.size());
  for (size_t next = 0; next < text.size();) {
    char32_t code = static_cast<unsigned char>(text[next++]);
    const unsigned more = code < 0x80 ? 0 : code < 0xE0 ? 1 : code < 0xF0 ? 2 : 3;
    code &= more == 0 ? 0x7FU : 0x3FU >> more;
    for (unsigned i = 0; i < more; ++i) {
      code = code << 6U | (static_cast<unsigned char>(text.at(next++)) & 0x3FU);
    }
    characters.push_back(key_character(code));
  }
  return characters;
}

std::string text_of_characters(const std::vector<KeyCharacter>& characters) {
  std::string text;
  for (const KeyCharacter& character : characters) {
    const char32_t code = character.base + character.value;
    unsigned more = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
    text += static_cast<char>(more == 0 ? code : 0xFF80U >> more | code >> (6 * more));
    while (more-- > 0) {
      text += static_cast<char>(0x80U | (code >> (6 * more) & 0x3FU));
    }
  }
  return text;
}

// All that stays while one alphabet is permuted, but for letter case. So each part of a result depends on all of the
// key.
std::string tweak_for(size_t alphabet, const std::vector<KeyCharacter>& characters) {
  std::string tweak = "t";
  for (const KeyCharacter& character : characters) {
    if (character.alphabet == no_alphabet) {
      tweak += character.base < 0x80 ? static_cast<char>(character.base) : '?';
    } else if (character.alphabet == alphabet) {
      tweak += '\0';
    } else {
      tweak += static_cast<char>(0x80U | character.value >> 8U);
      tweak += static_cast<char>(character.value);
    }
  }
  return tweak;
}
// NOLINTEND(readability-magic-numbers)

}  // namespace

KeyCipher::KeyCipher(const Digest& secret) : ff1_(secret_bytes(secret)) {}

// Too few numerals for FF1 get zeros in front. One of a large alphabet is taken apart, or the walk would be long.
void KeyCipher::permute(Direction direction, std::uint32_t radix, std::string_view tweak, Numerals& numerals) {
  if (numerals.size() == 1 && radix > Ff1::min_domain) {
    const auto root = static_cast<std::uint16_t>(std::ceil(std::sqrt(radix)));
    Numerals parts{static_cast<std::uint16_t>(numerals[0] / root), static_cast<std::uint16_t>(numerals[0] % root)};
    do {
      ff1_.apply(direction, root, tweak, parts);
      numerals[0] = static_cast<std::uint16_t>(parts[0] * root + parts[1]);
    } while (numerals[0] >= radix);
    return;
  }
  size_t length = 2;
  for (std::uint64_t domain = std::uint64_t{radix} * radix; domain < Ff1::min_domain; domain *= radix) {
    ++length;
  }
  const auto padding = static_cast<std::ptrdiff_t>(length - std::min(length, numerals.size()));
  numerals.insert(numerals.begin(), padding, 0);
  do {
    ff1_.apply(direction, radix, tweak, numerals);
  } while (std::count(numerals.begin(), numerals.begin() + padding, 0) < padding);
  numerals.erase(numerals.begin(), numerals.begin() + padding);
}

// It keeps its sign, its count of digits and the integer types that hold it. Zero stays.
std::string KeyCipher::permuted_integer(Direction direction, std::string_view integer) {
  std::string result(integer);
  const std::span<char> digits = std::span(result).subspan(integer.starts_with('-') ? 1 : 0);
  Numerals numerals(digits.size());
  std::ranges::transform(digits, numerals.begin(), [](char digit) { return digit - '0'; });
  while (integer != "0") {
    permute(direction, decimal_radix, integer.starts_with('-') ? "-" : "+", numerals);
    std::ranges::transform(numerals, digits.begin(),
                           [](std::uint16_t value) { return static_cast<char>('0' + value); });
    if (numerals.front() != 0 && exceeds_type(result) == exceeds_type(integer)) {
      break;
    }
  }
  return result;
}

// One without letters gets none, and any other keeps some, which carry its letter case.
std::string KeyCipher::permuted_uuid(Direction direction, std::string_view uuid) {
  const std::string_view digits = digits_of_uuid(uuid);
  std::string tweak = "u";
  Numerals numerals;
  for (size_t i = 0; i < uuid.size(); ++i) {
    if (uuid_pattern[i] == 'x') {
      numerals.push_back(static_cast<std::uint16_t>(digits.find(uuid[i])));
    } else if (uuid_pattern[i] == 'V') {
      tweak += lower_hex_digits[digits.find(uuid[i])];
    }
  }
  const auto has_letters = [&] { return std::ranges::max(numerals) >= decimal_radix; };
  const bool had_letters = has_letters();
  do {
    permute(direction, had_letters ? lower_hex_digits.size() : decimal_radix, tweak, numerals);
  } while (has_letters() != had_letters);
  std::string result(uuid);
  for (size_t i = 0, next = 0; i < uuid.size(); ++i) {
    result[i] = uuid_pattern[i] == 'x' ? digits[numerals[next++]] : uuid[i];
  }
  return result;
}

std::string KeyCipher::permuted_text(Direction direction, std::string_view text) {
  std::vector<KeyCharacter> characters = key_characters(text);
  Numerals numerals;
  for (size_t step = 0; step < key_alphabets.size(); ++step) {
    const size_t alphabet = direction == Direction::encrypt ? step : key_alphabets.size() - 1 - step;
    numerals.clear();
    for (const KeyCharacter& character : characters) {
      if (character.alphabet == alphabet) {
        numerals.push_back(character.value);
      }
    }
    if (numerals.empty()) {
      continue;
    }
    const std::uint32_t radix = key_alphabets.at(alphabet).size;
    permute(direction, radix, tweak_for(alphabet, characters), numerals);
    for (size_t next = 0; KeyCharacter & character : characters) {
      character.value = character.alphabet == alphabet ? numerals[next++] : character.value;
    }
  }
  return text_of_characters(characters);
}

std::string KeyCipher::apply(Direction direction, std::string_view key) {
  const std::string_view text = key.substr(0, key.find_last_not_of(' ') + 1);
  std::string result(text);
  if (is_integer_text(text)) {
    result = permuted_integer(direction, text);
  } else if (!digits_of_uuid(text).empty()) {
    result = permuted_uuid(direction, text);
  } else {
    do {
      result = permuted_text(direction, result);
    } while (is_integer_text(result) || !digits_of_uuid(result).empty());
  }
  return result.append(key.substr(text.size()));
}

std::string KeyCipher::apply_to_number(Direction direction, std::string_view number) {
  const std::string_view whole = number.substr(0, number.find('.'));
  return is_integer_text(whole) ? permuted_integer(direction, whole).append(number.substr(whole.size()))
                                : std::string(number);
}

}  // namespace lu::plan
