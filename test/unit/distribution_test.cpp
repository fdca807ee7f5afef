#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "plan/distribution.hpp"

namespace lu::plan {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

using Tables = std::vector<TableToPlace>;

constexpr std::int64_t small = 99;
constexpr std::int64_t large = 100;

Reference key_to(size_t parent, const std::string& column, bool is_total = true) {
  return {column + "_fkey", parent, {column}, {"id"}, is_total};
}

TableToPlace table(std::string label, std::int64_t bytes, std::vector<Reference> references = {}) {
  return {std::move(label), bytes, {"id"}, std::move(references)};
}

Names models(const Tables& tables) {
  Names names;
  for (const Placement& placement : distribute(tables, large)) {
    names.emplace_back(model_names.at(static_cast<size_t>(placement.model)));
  }
  return names;
}

std::string refusal(const Tables& tables) {
  try {
    refuse_broken_keys(tables, distribute(tables, large));
  } catch (const Error& error) {
    return cat(error.message, " ", error.hint);
  }
  return "";
}

// Children come first, since the order must not matter.
Tables shop() {
  return {table("item", small, {key_to(3, "product_id"), key_to(1, "order_id")}),
          table("orders", large, {key_to(2, "customer_id")}), table("customer", large), table("product", small)};
}

TEST(Distribution, GoesBySizeAndKeyUnlessChosen) {
  Tables tables = {table("small", small), table("large", large), {"keyless", large}};
  EXPECT_THAT(models(tables), ElementsAre("replicate", "hash", "round_robin"));
  EXPECT_THAT(distribute(tables, large)[1].columns, ElementsAre("id"));
  tables[0].chosen = {Model::round_robin};
  tables[1].chosen = {Model::replicate};
  tables[2].chosen = {Model::hash, {"day"}};
  EXPECT_THAT(models(tables), ElementsAre("round_robin", "replicate", "hash"));
  EXPECT_THAT(distribute(tables, large)[2].columns, ElementsAre("day"));
}

TEST(Distribution, FollowsAParentWhateverTheSize) {
  EXPECT_THAT(models(shop()), ElementsAre("follow", "follow", "hash", "replicate"));
  const std::vector<Placement> placements = distribute(shop(), large);
  EXPECT_THAT(placements[1].columns, ElementsAre("customer_id"));
  EXPECT_THAT(placements[0].columns, IsEmpty());
  EXPECT_THAT(placements[0].followed, ElementsAre(1));
  EXPECT_EQ(placements[0].root, 2);
  EXPECT_THAT(placements[0].reason, HasSubstr("orders"));
  EXPECT_EQ(refusal(shop()), "");
}

TEST(Distribution, FollowsAtAnyDepth) {
  Tables tables = {table("root", large)};
  for (size_t parent = 0; parent < 5000; ++parent) {
    tables.push_back(table("child", small, {key_to(parent, "parent_id")}));
  }
  EXPECT_EQ(distribute(tables, large).back().model, Model::follow);
  EXPECT_EQ(distribute(tables, large).back().root, 0);
}

TEST(Distribution, HashesAChildsOwnColumnsOnlyIfTheyHashAlike) {
  Tables tables = shop();
  tables[1].references[0].hashes_alike = false;
  EXPECT_THAT(distribute(tables, large)[1].columns, IsEmpty());
  tables = shop();
  tables[2].chosen = {Model::hash, {"region"}};
  EXPECT_THAT(distribute(tables, large)[1].columns, IsEmpty());
  EXPECT_EQ(refusal(tables), "");
}

TEST(Distribution, RefusesAChoiceThatBreaksAKey) {
  for (const ChosenModel& chosen : {ChosenModel{Model::replicate}, {Model::round_robin}, {Model::hash, {"id"}}}) {
    Tables tables = shop();
    tables[1].chosen = chosen;
    EXPECT_THAT(refusal(tables), HasSubstr("foreign key \"")) << model_names.at(static_cast<size_t>(chosen.model));
    EXPECT_THAT(distribute(tables, large)[1].broken, ElementsAre(0));
  }
  Tables tables = shop();
  tables[1].chosen = {Model::hash, {"customer_id"}};
  EXPECT_EQ(refusal(tables), "");
  tables[3].chosen = {Model::round_robin};
  EXPECT_THAT(refusal(tables), HasSubstr("\"product_id_fkey\" of table item"));
}

TEST(Distribution, RefusesTwoHashedParents) {
  Tables tables = shop();
  tables[3].bytes = large;
  EXPECT_THAT(refusal(tables), HasSubstr("of table item"));
  EXPECT_THAT(refusal(tables), HasSubstr("\"replicate\""));
}

TEST(Distribution, AcceptsParentsThatAreHashedByASharedColumn) {
  Tables tables = {
      table("customer", large), table("product", large),
      table("sale", large,
            {{"a", 0, {"shop", "customer"}, {"tenant", "id"}}, {"b", 1, {"product", "shop"}, {"id", "tenant"}}})};
  tables[0].chosen = tables[1].chosen = {Model::hash, {"tenant"}};
  const Placement sale = distribute(tables, large)[2];
  EXPECT_THAT(sale.columns, ElementsAre("shop"));
  EXPECT_THAT(sale.doubtful, IsEmpty());
  EXPECT_THAT(sale.broken, IsEmpty());
}

TEST(Distribution, LeavesASecondWayToTheRootToTheRows) {
  Tables tables = shop();
  tables.push_back(table("payment", small, {key_to(1, "order_id"), key_to(2, "customer_id")}));
  tables[2].references = {key_to(2, "referrer_id", false)};
  const std::vector<Placement> placements = distribute(tables, large);
  EXPECT_THAT(placements[4].followed, ElementsAre(1));
  EXPECT_THAT(placements[4].doubtful, ElementsAre(0));
  EXPECT_THAT(placements[2].doubtful, ElementsAre(0));
  EXPECT_EQ(refusal(tables), "");
}

TEST(Distribution, FollowsEachOptionalParent) {
  const Tables tables = {table("post", large), table("photo", large),
                         table("comment", small, {key_to(0, "post_id", false), key_to(1, "photo_id", false)})};
  const Placement comment = distribute(tables, large)[2];
  EXPECT_THAT(comment.followed, ElementsAre(0, 1));
  EXPECT_THAT(comment.doubtful, ElementsAre(1));
}

TEST(Distribution, HashesTheOwnerInACycle) {
  const Tables tables = {table("orders", 2 * large, {key_to(1, "customer_id")}),
                         table("customer", large, {key_to(0, "last_order_id", false)})};
  EXPECT_THAT(models(tables), ElementsAre("follow", "hash"));
  EXPECT_THAT(distribute(tables, large)[1].doubtful, ElementsAre(0));
  EXPECT_THAT(models({table("a", small, {key_to(1, "b_id")}), table("b", small, {key_to(0, "a_id")})}),
              ElementsAre("replicate", "replicate"));
}

}  // namespace
}  // namespace lu::plan
