#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdint>
#include <vector>

#include "plan/integer_set.hpp"
#include "plan/load_plan.hpp"

namespace lu::plan {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

TEST(IntegerSet, TakesTheValuesAndTheSurrenderOfAnotherProcess) {
  size_t free_pages = 16;
  IntegerSet parents(free_pages);
  IntegerSet children(free_pages);
  for (const std::int64_t value : {-5, 1, 2, 100'000}) {
    children.insert(value);
    EXPECT_FALSE(children.is_known_subset_of(parents));
    IntegerSet slice(free_pages);
    slice.insert(value);
    parents.merge(slice.pack());
    EXPECT_TRUE(children.is_known_subset_of(parents));
  }
  size_t no_pages = 0;
  IntegerSet overrun(no_pages);
  overrun.insert(7);
  children.merge(overrun.pack());
  EXPECT_FALSE(children.is_known_subset_of(parents));
}

TEST(LoadWaves, SiblingsShareAWaveAfterTheirParent) {
  EXPECT_THAT(load_groups({{2}, {2}, {}}),
              ElementsAre(LoadGroup{{2}, {}, 1}, LoadGroup{{0}, {0}, 2}, LoadGroup{{1}, {0}, 2}));
}

TEST(LoadWaves, ASingleParentIsAllThatATableWaitsFor) {
  EXPECT_THAT(load_groups({{}, {}, {1, 1}}),
              ElementsAre(LoadGroup{{0}, {}, 1}, LoadGroup{{1}, {}, 1}, LoadGroup{{2}, {1}, 2}));
}

TEST(LoadWaves, ATableWaitsForTheDeepestOfSeveralParents) {
  EXPECT_EQ(load_groups({{}, {0}, {1}, {0, 2}}).back(), (LoadGroup{{3}, {0, 2}, 4}));
}

TEST(LoadWaves, ASelfReferenceHoldsNothingUp) {
  EXPECT_THAT(load_groups({{0}, {0, 1}}), ElementsAre(LoadGroup{{0}, {}, 1}, LoadGroup{{1}, {0}, 2}));
}

TEST(LoadWaves, ACycleIsOneGroupThatLaterTablesFollow) {
  EXPECT_THAT(load_groups({{1}, {2}, {3, 4}, {1}, {}}),
              ElementsAre(LoadGroup{{4}, {}, 1}, LoadGroup{{1, 2, 3}, {0}, 2}, LoadGroup{{0}, {1}, 3}));
}

TEST(LoadWaves, CyclesJoinedInOneDirectionStayApart) {
  EXPECT_THAT(load_groups({{1}, {0, 2}, {3}, {2}}), ElementsAre(LoadGroup{{2, 3}, {}, 1}, LoadGroup{{0, 1}, {0}, 2}));
}

TEST(LoadWaves, DepthHasNoLimit) {
  constexpr int depth = 200'000;
  std::vector<std::vector<size_t>> parents(depth);
  for (size_t table = 1; table < depth; ++table) {
    parents[table] = {table - 1};
  }
  EXPECT_EQ(load_groups(parents).back().wave, depth);
  parents.front() = {depth - 1};
  EXPECT_EQ(load_groups(parents).size(), 1);
}

TEST(LoadWaves, NoTablesGiveNoGroups) { EXPECT_THAT(load_groups({}), IsEmpty()); }

TEST(LoadSlices, StatisticsAreScaledToTheCurrentSize) {
  EXPECT_EQ(estimate_rows({.counted_rows = 1000, .counted_blocks = 10, .blocks = 25}, 7), 2500);
  EXPECT_EQ(estimate_rows({.counted_rows = 1000, .counted_blocks = 10, .blocks = 0}, 7), 0);
}

TEST(LoadSlices, ATableWithoutStatisticsIsJudgedByItsSize) {
  EXPECT_EQ(estimate_rows({.counted_rows = -1, .counted_blocks = 0, .blocks = 25}, 7), 175);
  EXPECT_EQ(estimate_rows({.counted_rows = 0, .counted_blocks = 0, .blocks = 25}, 7), 175);
}

TEST(LoadSlices, EverySliceHasTheLeastRows) {
  EXPECT_EQ(slice_count(0, 8, 100), 1);
  EXPECT_EQ(slice_count(199, 8, 100), 1);
  EXPECT_EQ(slice_count(200, 8, 100), 2);
  EXPECT_EQ(slice_count(INT64_MAX, 8, 1), 8);
}

TEST(LoadSlices, BoundsAreEven) {
  EXPECT_THAT(slice_bounds(0, 99, 4), ElementsAre(25, 50, 75));
  EXPECT_THAT(slice_bounds(-5, 4, 3), ElementsAre(-2, 1));
  EXPECT_THAT(slice_bounds(INT64_MIN, INT64_MAX, 2), ElementsAre(0));
}

TEST(LoadSlices, NoSliceIsWithoutAValue) {
  EXPECT_THAT(slice_bounds(7, 8, 5), ElementsAre(8));
  EXPECT_THAT(slice_bounds(7, 7, 5), IsEmpty());
  EXPECT_THAT(slice_bounds(0, -1, 5), IsEmpty());
}

TEST(IntegerSet, ASubsetHasNoValueOfItsOwn) {
  size_t free_pages = 100;
  IntegerSet parents(free_pages);
  IntegerSet children(free_pages);
  for (const std::int64_t value : {INT64_MIN, std::int64_t{-1}, std::int64_t{0}, std::int64_t{40'000}, INT64_MAX}) {
    parents.insert(value);
    EXPECT_FALSE(parents.is_known_subset_of(children)) << value;
    EXPECT_TRUE(children.is_known_subset_of(parents)) << value;
    children.insert(value);
    EXPECT_TRUE(parents.is_known_subset_of(children)) << value;
  }
  children.insert(1);
  EXPECT_FALSE(children.is_known_subset_of(parents));
}

TEST(IntegerSet, OneThatRunsOutOfRoomProvesNothingAndFreesItsPages) {
  size_t free_pages = 3;
  IntegerSet dense(free_pages);
  IntegerSet sparse(free_pages);
  dense.insert(0);
  for (const std::int64_t value : {0, 1'000'000, 2'000'000, 0}) {
    sparse.insert(value);
  }
  EXPECT_EQ(free_pages, 2);
  EXPECT_FALSE(sparse.is_known_subset_of(dense));
  EXPECT_FALSE(dense.is_known_subset_of(sparse));
}

TEST(LoadTurns, OnlyAnAncestorThatWaitsHoldsATableUp) {
  const auto groups = load_groups({{}, {0}, {1}, {}, {3}, {4}});
  EXPECT_THAT(load_turns(groups, {true, false, true, false, false, true}),
              ElementsAre(ElementsAre(0, 5), ElementsAre(2)));
  EXPECT_THAT(load_turns(groups, std::vector<bool>(6)), IsEmpty());
}

TEST(LoadTurns, ACycleSharesATurn) {
  EXPECT_THAT(load_turns(load_groups({{1}, {0}, {1}}), {true, true, true}),
              ElementsAre(ElementsAre(0, 1), ElementsAre(2)));
}

TEST(Reachable, FollowsCyclesOnceAndOnlyForwards) {
  EXPECT_THAT(reachable({{1, {2}}, {2, {3, 4}}, {3, {2}}}, {3}), ElementsAre(2, 3, 4));
}

TEST(Lineage, ANearerAncestorComesBeforeAnEarlierName) {
  const Lineage lineage{{{3, {1, 2}}, {2, {1}}}, {{1, {{"s", "a"}}}, {2, {{"s", "b"}}}}};
  EXPECT_EQ(lineage.read_through(3), 2);
  EXPECT_EQ(lineage.read_through(2), 2);
}

TEST(Lineage, TheFirstNameThatTakesHeirsGetsAChildOfSeveral) {
  Lineage lineage{{{3, {1, 2}}}, {{1, {{"s", "b"}}}, {2, {{"s", "a"}}}}};
  EXPECT_EQ(lineage.read_through(3), 2);
  lineage.counterparts[2].takes_children = false;
  EXPECT_EQ(lineage.read_through(3), 1);
  lineage.counterparts[1].takes_children = false;
  EXPECT_EQ(lineage.read_through(3), std::nullopt);
}

}  // namespace
}  // namespace lu::plan
