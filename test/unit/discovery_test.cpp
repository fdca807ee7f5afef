#include "plan/definition.hpp"

#include <gmock/gmock.h>

#include "core/error.hpp"
#include "core/text.hpp"

namespace lu::plan {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::IsEmpty;

class Discover : public testing::Test {
 protected:
  Discover() {
    unit.root = table("customer");
    unit.populations.emplace_back().name = "customer";
    unit.populations.back().target = unit.root;
  }

  Oid table(const std::string& name) {
    const Oid oid = oids.try_emplace(name, oids.size() + 1).first->second;
    schema.tables[oid].name = name;
    return oid;
  }

  ForeignKey& key(const std::string& child, const std::string& column, const std::string& parent) {
    return schema.foreign_keys.emplace_back(ForeignKey{"", table(child), table(parent), {column}, {"id"}});
  }

  // Adds what discovery finds, and returns it in running order as "order name owned|referenced parent".
  Names run() {
    Unit added;
    const Usable usable = [&](const Link& link) { return !missing.contains(link.target); };
    for (const Discovered& found : discover(unit, schema, made, usable, attempt)) {
      made.insert(link_of(found.population).canonical());
      unit.populations.push_back(found.population);
      added.populations.push_back(found.population);
    }
    check_rules(unit, attempt);
    Names lines;
    for (const size_t index : running_order(added)) {
      const Population& each = added.populations[index];
      lines.push_back(
          cat(each.order, " ", each.name, each.owned ? " owned " : " referenced ", attempt.label(each.parent)));
    }
    return lines;
  }

  std::map<std::string, Oid> oids;
  Schema schema;
  Unit unit;
  std::set<Link> made;
  std::set<Oid> missing;
  Attempt attempt{"cannot discover", "", [this](Oid oid) { return schema.tables.at(oid).name; }};
};

TEST_F(Discover, ChildrenAreOwnedAndNothingDescendsFromAReferencedRow) {
  key("orders", "customer_id", "customer");
  key("line", "order_id", "orders");
  key("line", "product_id", "product");
  key("product", "country_id", "country");
  key("product_name", "product_id", "product");
  EXPECT_THAT(run(), ElementsAre("2 orders owned customer", "3 line owned orders", "4 product referenced line",
                                 "5 country referenced product"));
  EXPECT_THAT(run(), IsEmpty());
}

TEST_F(Discover, AnAuditColumnOwnsNothingButIsFollowed) {
  key("page", "editor_id", "customer").clears_on_delete = true;
  key("ticket", "customer_id", "customer");
  key("ticket", "editor_id", "customer").clears_on_delete = true;
  EXPECT_THAT(run(), ElementsAre("2 ticket owned customer", "3 customer_for_ticket referenced ticket"));
}

TEST_F(Discover, NoOtherRootRowIsOwned) {
  key("customer", "boss_id", "customer");
  const Oid vip = table("vip");
  schema.tables[unit.root].children = {vip};
  EXPECT_THAT(run(), ElementsAre("2 customer_for_customer referenced customer"));
}

TEST_F(Discover, ASecondWayIntoATableBringsTheMirrorsAllTheWayUp) {
  key("account", "customer_id", "customer");
  key("transfer", "from_id", "account");
  key("transfer", "to_id", "account");
  EXPECT_THAT(run(), ElementsAre("2 account owned customer", "3 customer_for_account referenced account",
                                 "3 transfer owned account", "3 transfer_by_to_id owned account",
                                 "4 account_for_transfer referenced transfer",
                                 "4 account_for_transfer_to_id referenced transfer"));
}

TEST_F(Discover, AnOwnedLinkDoesNotStandInForTheSameReferencedOne) {
  key("customer", "boss_id", "customer");
  key("profile", "id", "customer");
  key("customer", "id", "profile");
  EXPECT_THAT(run(), testing::IsSupersetOf({"2 profile owned customer", "2 profile_for_customer referenced customer"}));
}

TEST_F(Discover, AnExcludedTableCanStillBeReferenced) {
  key("card", "customer_id", "customer");
  key("customer", "card_id", "card");
  key("card_use", "card_id", "card");
  unit.excluded = {table("card")};
  EXPECT_THAT(run(), ElementsAre("2 card referenced customer", "3 customer_for_card referenced card"));
}

TEST_F(Discover, KeysOfPartitionsCountOnceForTheirTable) {
  const Oid charge = table("charge");
  for (const char* partition : {"charge_1", "charge_2"}) {
    schema.tables[key(partition, "customer_id", "customer").child].partition_root = charge;
  }
  EXPECT_THAT(run(), ElementsAre("2 charge owned customer"));
}

TEST_F(Discover, HeirsGetTheirParentsKeys) {
  const std::vector children{table("contract"), table("draft")};
  schema.tables[key("doc", "customer_id", "customer").child].children = children;
  key("contract", "customer_id", "customer");
  EXPECT_THAT(run(), ElementsAre("2 contract owned customer", "2 doc owned customer", "2 draft owned customer"));
}

TEST_F(Discover, WhatLiesBehindAMissingTableWaitsForIt) {
  key("review", "customer_id", "customer");
  key("vote", "review_id", "review");
  missing = {table("review")};
  EXPECT_THAT(run(), IsEmpty());
  missing.clear();
  EXPECT_THAT(run(), ElementsAre("2 review owned customer", "3 vote owned review"));
}

TEST_F(Discover, KeepsTheUsersEdits) {
  key("orders", "customer_id", "customer");
  key("visit", "customer_id", "customer");
  run();
  drop_population(unit, "visit", attempt.label);
  set_order(unit, "orders", 5, attempt.label);
  unit.populations.back().source_table = "old_orders";
  key("orders", "payer_id", "customer");
  EXPECT_THAT(run(), ElementsAre("5 orders_by_payer_id owned customer", "6 customer_for_orders referenced orders",
                                 "6 customer_for_orders_payer_id referenced orders"));
  EXPECT_EQ(find_population(unit, "orders_by_payer_id").source_table, "old_orders");
}

TEST_F(Discover, TablesOfOneNameGetDistinctPopulations) {
  for (const char* name : {"a", "b", "c", "d"}) {
    schema.tables[key(name, "c", "customer").child] = {name, "log", 0, {}};
  }
  EXPECT_THAT(run(), ElementsAre("2 log owned customer", "2 log_by_c owned customer", "2 log_by_c_2 owned customer",
                                 "2 log_by_c_customer owned customer"));
}

TEST_F(Discover, StopsAtTheLimit) {
  for (size_t i = 1; i < max_populations; ++i) {
    key(cat("t", i), "customer_id", "customer");
  }
  EXPECT_THAT(run(), Contains("2 t9999 owned customer"));
  key("one_more", "customer_id", "customer");
  EXPECT_THAT([&] { run(); }, testing::Throws<Error>(testing::Field(&Error::sqlstate, "54000")));
}

}  // namespace
}  // namespace lu::plan
