#include "plan/fakes.hpp"

#include <gmock/gmock.h>

#include <set>

namespace lu::plan {
namespace {

using testing::MatchesRegex;

Digest test_hash(std::string_view message) {
  const std::uint64_t word = std::hash<std::string_view>()(message);
  return {word, word + 1, word + 2, word + 3};
}

// For UTF-8.
Character decoded(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  Character character{.bytes = lead >= 0xF0 ? 4U : lead >= 0xE0 ? 3U : 2U};
  character.code = lead & (0x7FU >> character.bytes);
  for (const unsigned char byte : text.substr(1, character.bytes - 1)) {
    character.code = character.code << 6U | (byte & 0x3FU);
  }
  return character;
}

std::string reformed(std::string_view text, Replace replace = Replace::letters_and_digits) {
  return same_format(text, replace, test_hash, decoded);
}

TEST(SameFormat, KeepsTheKindOfEachCharacter) {
  EXPECT_THAT(reformed("Ab-12 xyz"), MatchesRegex("[A-Z][a-z]-[0-9]{2} [a-z]{3}"));
  EXPECT_NE(reformed("Ab-12 xyz"), "Ab-12 xyz");
  EXPECT_THAT(reformed("Ab-1234é", Replace::digits), MatchesRegex("Ab-[0-9]{4}é"));
  EXPECT_THAT(reformed("éèà"), MatchesRegex("[a-z]{3}"));
  EXPECT_NE(reformed("éèàéèà"), reformed("àèéàèé"));
  EXPECT_THAT(reformed(std::string(100, 'a')), MatchesRegex("a*[b-z][a-z]+"));
  EXPECT_EQ(reformed("+-"), "+-");
}

TEST(SameFormat, PermutesTheDigitsOfEachScript) {
  using Digits = std::array<std::string, 10>;
  for (const Digits& digits : {Digits{"٠", "١", "٢", "٣", "٤", "٥", "٦", "٧", "٨", "٩"},
                               Digits{"०", "१", "२", "३", "४", "५", "६", "७", "८", "९"},
                               Digits{"𝟶", "𝟷", "𝟸", "𝟹", "𝟺", "𝟻", "𝟼", "𝟽", "𝟾", "𝟿"}}) {
    const auto in_script = [&](const std::string& number) {
      return join(number, "", [&](char digit) { return digits.at(digit - '0'); });
    };
    for (int number = 100; number < 200; ++number) {
      for (const Replace replace : {Replace::digits, Replace::letters_and_digits}) {
        EXPECT_EQ(reformed(in_script(cat(number)), replace), in_script(reformed(cat(number), replace)));
      }
    }
  }
}

TEST(SameFormat, ReplacesOtherNumeralsByDigits) {
  EXPECT_THAT(reformed("電話 〇三-①²Ⅷ፫", Replace::digits), MatchesRegex("電話 [0-9]{2}-[0-9]{4}"));
  EXPECT_THAT(same_format("a\xF1\xF2", Replace::digits, test_hash, [](std::string_view) { return Character(); }),
              MatchesRegex("a[0-9]{2}"));
}

TEST(SameFormat, IsAPermutationThatIgnoresCase) {
  std::set<std::string> results;
  for (char letter = 'a'; letter <= 'z'; ++letter) {
    for (int number = 100; number < 200; ++number) {
      const std::string digits = std::to_string(number).substr(1);
      const std::string masked = reformed(letter + digits);
      EXPECT_EQ(reformed(static_cast<char>(letter - 32) + digits),
                static_cast<char>(masked[0] - 32) + masked.substr(1));
      results.insert(masked);
    }
  }
  EXPECT_EQ(results.size(), 2600);
}

TEST(SameFormatNumber, IsAPermutationOfTheNumbersThatFit) {
  std::set<int> results;
  for (int number = -330; number <= 327; ++number) {
    const std::string masked = same_format_number(std::to_string(number), "327", test_hash);
    EXPECT_EQ(std::to_string(std::stoi(masked)).size(), std::to_string(number).size());
    if (number >= -327) {
      EXPECT_LE(std::abs(std::stoi(masked)), 327);
      results.insert(std::stoi(masked));
    }
  }
  EXPECT_EQ(results.size(), 655);
  EXPECT_THAT(same_format_number("-10.50", "", test_hash), MatchesRegex("-[1-9][0-9]\\.[0-9]{2}"));
  EXPECT_EQ(same_format_number("NaN", "", test_hash), "NaN");
}

TEST(Fakes, FitAnyLength) {
  for (size_t length = 1; length < 50; ++length) {
    for (const bool is_unique : {false, true}) {
      Random random(test_hash("seed"));
      for (const std::string& fake :
           {fake_name(random, 2, {length, is_unique}), fake_address(random, {length, is_unique}),
            fake_email(random, {length, is_unique})}) {
        EXPECT_THAT(fake.size(), testing::AllOf(testing::Ge(1), testing::Le(length)));
      }
    }
  }
}

TEST(Fakes, StayDistinctInTheLeastRoom) {
  std::set<std::string> fakes;
  for (int i = 0; i < 20000; ++i) {
    Random random(test_hash(std::to_string(i)));
    fakes.insert(
        {fake_name(random, 1, {shortest_unique_text, true}), fake_email(random, {shortest_unique_email, true})});
  }
  EXPECT_EQ(fakes.size(), 40000);
}

}  // namespace
}  // namespace lu::plan
