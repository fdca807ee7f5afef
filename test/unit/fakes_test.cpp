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

std::string reformed(std::string_view text, Replace replace = Replace::letters_and_digits) {
  return same_format(text, replace, test_hash, [](const char*) { return 2; });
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
