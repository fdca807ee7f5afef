#include "plan/fakes.hpp"

#include "plan/symbols.hpp"

namespace lu::plan {
namespace {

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

std::string fitted(std::string text, const std::string& token, char separator, size_t length) {
  text.resize(std::min(text.size(), token.empty() ? length : length - std::min(length, token.size() + 1)));
  text.erase(text.find_last_not_of(' ') + 1);
  if (!text.empty() && !token.empty()) {
    text += separator;
  }
  return (text + token).substr(0, length);
}

bool is_same_ignoring_case(std::string_view made_up, std::string_view raw) {
  return std::ranges::equal(made_up, raw, [](char left, char right) { return (left | ' ') == (right | ' '); });
}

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
  SplitText split = split_text(text, replace, first_character);
  permute(split.symbols, split.format, hash);
  return joined(std::move(split));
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
