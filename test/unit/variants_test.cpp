#include "plan/variants.hpp"

#include <gtest/gtest.h>

#include <regex>

namespace lu::plan {
namespace {

// All variants that need no room.
std::set<std::string> variants_of(std::string_view text, const char* form) {
  const std::regex pattern(form);
  std::set<std::string> all{std::string(text)};
  for (std::uint64_t number = 1; const std::optional<std::string> other = variant(text, number, 0); ++number) {
    EXPECT_TRUE(std::regex_match(*other, pattern)) << *other;
    EXPECT_TRUE(all.insert(*other).second) << *other;
  }
  return all;
}

TEST(Variants, UseUpEveryTextOfTheForm) {
  EXPECT_EQ(variants_of("7", "[0-9]").size(), 10U);
  EXPECT_EQ(variants_of("1-23", "[0-9]-[0-9]{2}").size(), 1000U);
  EXPECT_EQ(variants_of("Aé9z", "[A-Z]é[0-9][a-z]").size(), 6760U);
  EXPECT_EQ(variants_of("a@b.c", "[a-z]@b\\.c").size(), 26U);
  EXPECT_EQ(variants_of("", "").size(), 1U);
}

TEST(Variants, ChangeTheLastDigitsFirst) {
  EXPECT_EQ(variant("ORD-2024-0042", 1, 9), "ORD-2024-6229");
  EXPECT_EQ(variant("ORD-2024-0042", 10'000, 9), "ORD-2025-0042");
  EXPECT_EQ(variant("123456789012345678901234", 1, 0), "123456789012345296935241");
}

TEST(Variants, GrowOnlyWhereTheyMust) {
  EXPECT_EQ(variant("ann@example.com", 12, 3), "ann.12@example.com");
  EXPECT_EQ(variant("ann@example.com", 12, 2), "anz@example.com");
  EXPECT_EQ(variant("ж", 12, 2), "ж12");
  EXPECT_EQ(variant("ж", 12, 1), std::nullopt);
}

}  // namespace
}  // namespace lu::plan
