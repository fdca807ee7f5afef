#include "core/text.hpp"

#include <gtest/gtest.h>

#include <vector>

namespace lu {
namespace {

TEST(Cat, ShowsIntegersAsNumbersAndCharactersAsText) {
  EXPECT_EQ(cat("order ", -2, ':', std::string(" of "), std::size_t{7}), "order -2: of 7");
}

TEST(Join, PutsTheSeparatorOnlyBetweenItems) {
  EXPECT_EQ(join(std::vector<std::string>{}), "");
  EXPECT_EQ(join(std::vector<std::string>{"a"}), "a");
  EXPECT_EQ(join(std::vector<std::string>{"", "b", "c"}), ", b, c");
}

TEST(Join, ShowsEachItemWithTheGivenFunction) {
  EXPECT_EQ(join(std::vector<std::string>{"a", "b"}, " or ", in_quotes), R"("a" or "b")");
}

TEST(SqlName, QuotesEveryNameAndDoublesItsQuotes) {
  EXPECT_EQ(sql_name("order"), R"("order")");
  EXPECT_EQ(sql_name(R"(a"b\c)"), R"("a""b\c")");
  EXPECT_EQ(sql_name("My.Schema", "t"), R"("My.Schema"."t")");
}

TEST(RowLiteral, QuotesOnlyTheFieldsThatNeedIt) {
  EXPECT_EQ(row_literal(std::vector<std::string>{"1", "{a}", "NULL"}), "(1,{a},NULL)");
  EXPECT_EQ(row_literal(std::vector<std::string>{"", "a b", "(,", R"("\)"}), R"row(("","a b","(,","""\\"))row");
}

TEST(SqlLiteral, DoublesQuotes) {
  EXPECT_EQ(sql_literal(""), "''");
  EXPECT_EQ(sql_literal("O'Brien"), "'O''Brien'");
}

TEST(SqlLiteral, WritesBackslashesSoThatNoSettingChangesTheirMeaning) {
  EXPECT_EQ(sql_literal(R"(a\'b)"), R"(E'a\\''b')");
}

}  // namespace
}  // namespace lu
