#include <gmock/gmock.h>

#include <regex>

#include "plan/column_names.hpp"
#include "plan/patterns.hpp"

namespace lu::plan {
namespace {

TEST(Patterns, SamplesMatchTheirRegularExpression) {
  Random random({1, 2, 3, 4});
  for (const char* pattern :
       {R"(^\d{5}(-\d{4})?$)", R"(^[^@\s]+@[^@\s]+\.[a-z]{2,}$)", "^(?:EUR|USD)-[A-Z0-9]{2,4}$",
        R"(^\+?[1-9][[:digit:]]{7,14}$)", "^[a-z]+(-[a-z]+)*$", "^#[a-fA-F0-9]{6}$", "^[._-]x*?$"}) {
    for (size_t repeats = 1; repeats < 20; ++repeats) {
      const std::string sample = sample_of_regex(pattern, random, repeats);
      EXPECT_TRUE(std::regex_match(sample, std::regex(pattern))) << pattern << " gave " << sample;
    }
  }
}

TEST(Patterns, AnyTextGivesABoundedSample) {
  Random random({1, 2, 3, 4});
  for (const std::string& text : Names{"", "[", "[a-", "\\", "a{", "a{2", ")", "((a{255}){255}){255}", "a{99999999999}",
                                       std::string(100'000, '(')}) {
    EXPECT_LE(sample_of_regex(text, random, 6).size(), 20'000U);
  }
}

TEST(Patterns, LikeKeepsEscapedWildcards) {
  Random random({1, 2, 3, 4});
  EXPECT_THAT(sample_of_like(R"(a\_b_-%)", random), testing::MatchesRegex("a_b[a-z0-9]-[a-z0-9]+"));
}

TEST(ColumnNames, WordsDecide) {
  EXPECT_EQ(meaning_of("deleted_at"), Meaning::retirement);
  EXPECT_EQ(meaning_of("isBanned"), Meaning::retirement);
  EXPECT_EQ(meaning_of("INACTIVE"), Meaning::retirement);
  EXPECT_EQ(meaning_of("is_active"), Meaning::activity);
  EXPECT_EQ(meaning_of("date_created"), Meaning::creation);
  EXPECT_EQ(meaning_of("bank"), Meaning::none);
  EXPECT_EQ(meaning_of("idea"), Meaning::none);
}

}  // namespace
}  // namespace lu::plan
