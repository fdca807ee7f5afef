#include "plan/joins.hpp"

#include <gmock/gmock.h>

namespace lu::plan {
namespace {

using testing::ElementsAre;
using testing::UnorderedElementsAre;

enum : Oid { customer = 1, orders, line, comment };

TEST(Joins, FollowsKeysPairwiseInBothDirections) {
  Joins joins;
  joins.add({orders, customer, {"tenant", "customer_id"}, {"tenant", "id"}});
  joins.add({line, orders, {"buyer"}, {"customer_id"}});
  EXPECT_THAT(joins.joined_to({{line, "buyer"}}),
              ElementsAre(TableColumn{line, "buyer"}, TableColumn{orders, "customer_id"}, TableColumn{customer, "id"}));
  EXPECT_THAT(joins.joined_to({{line, "price"}}), ElementsAre(TableColumn{line, "price"}));
}

TEST(Joins, APolymorphicColumnJoinsItsParentsAndACycleEnds) {
  Joins joins;
  joins.add({comment, customer, {"about"}, {"id"}});
  joins.add({comment, orders, {"about"}, {"id"}});
  joins.add({customer, orders, {"id"}, {"id"}});
  EXPECT_THAT(
      joins.joined_to({{customer, "id"}}),
      UnorderedElementsAre(TableColumn{customer, "id"}, TableColumn{comment, "about"}, TableColumn{orders, "id"}));
}

}  // namespace
}  // namespace lu::plan
