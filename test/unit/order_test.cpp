#include "plan/definition.hpp"

#include <gmock/gmock.h>

#include <algorithm>
#include <climits>
#include <random>

#include "core/error.hpp"
#include "core/text.hpp"

namespace lu::plan {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

enum : Oid { none, customer, subscriber, activity, address, cases };

std::string label(Oid table) { return cat("t", table); }

Link link(Oid target, Oid parent) {
  return parent == none ? Link{target, none, {}, {}} : Link{target, parent, {"a"}, {"b"}};
}

void add(Unit& unit, const std::string& name, Oid target, Oid parent, std::optional<int> order = {},
         bool owned = true) {
  Population population;
  population.name = name;
  population.owned = owned;
  set_link(population, link(target, parent));
  add_population(unit, population, order, label);
}

std::vector<Move> relink(Unit& unit, const std::string& name, Oid parent) {
  return link_population(unit, name, link(find_population(unit, name).target, parent), label);
}

void set_enabled(Unit& unit, const std::string& name, bool enabled) {
  Population population = find_population(unit, name);
  population.enabled = enabled;
  replace_population(unit, population, "alter", label);
}

std::vector<int> orders(const Unit& unit) {
  std::vector<int> result(unit.populations.size());
  std::ranges::transform(unit.populations, result.begin(), &Population::order);
  return result;
}

class ReferenceExample : public testing::Test {
 protected:
  ReferenceExample() {
    unit.root = customer;
    add(unit, "Customer", customer, none);
    add(unit, "popSub", subscriber, customer);
    add(unit, "query_ACTIVITY", activity, customer);
    add(unit, "pop_Activity_UP", activity, customer);
    add(unit, "popAddressCust", address, customer);
    add(unit, "popAddressSub", address, subscriber);
    add(unit, "popCases", cases, activity);
    set_order(unit, "pop_Activity_UP", 5, label);
  }

  // The SQLSTATE of an edit that must fail and change nothing.
  std::string refusal(const std::function<void()>& edit) {
    const Unit before = unit;
    try {
      edit();
    } catch (const Error& error) {
      EXPECT_EQ(unit, before);
      return error.sqlstate;
    }
    return "not refused";
  }

  Unit unit;
};

TEST_F(ReferenceExample, Defaults) { EXPECT_THAT(orders(unit), ElementsAre(1, 2, 2, 5, 2, 3, 3)); }

TEST_F(ReferenceExample, RaisingALaterPopulationMovesItAlone) {
  EXPECT_THAT(set_order(unit, "pop_Activity_UP", 8, label), ElementsAre(Move{"pop_Activity_UP", 5, 8}));
  EXPECT_THAT(orders(unit), ElementsAre(1, 2, 2, 8, 2, 3, 3));
}

TEST_F(ReferenceExample, RaisingATablesLowestKeepsGaps) {
  set_order(unit, "popSub", 4, label);
  EXPECT_THAT(orders(unit), ElementsAre(1, 4, 2, 7, 2, 5, 5));
}

TEST_F(ReferenceExample, RaisingTheRootMovesEverything) {
  set_order(unit, "Customer", 3, label);
  EXPECT_THAT(orders(unit), ElementsAre(3, 4, 4, 7, 4, 5, 5));
}

TEST_F(ReferenceExample, LinkingToASiblingKeepsGaps) {
  relink(unit, "query_ACTIVITY", subscriber);
  EXPECT_THAT(orders(unit), ElementsAre(1, 2, 3, 6, 2, 4, 4));
}

TEST_F(ReferenceExample, TheNewParentsChainStays) {
  relink(unit, "popAddressCust", cases);
  EXPECT_THAT(orders(unit), ElementsAre(1, 2, 2, 7, 4, 5, 3));
}

TEST_F(ReferenceExample, Refusals) {
  EXPECT_EQ(refusal([&] { set_order(unit, "popAddressSub", 2, label); }), "22023");
  EXPECT_EQ(refusal([&] { relink(unit, "query_ACTIVITY", cases); }), "42P17");
  EXPECT_EQ(refusal([&] { set_enabled(unit, "Customer", false); }), "55000");
}

TEST_F(ReferenceExample, OrdersStayInRange) {
  EXPECT_EQ(refusal([&] { set_order(unit, "Customer", 0, label); }), "22023");
  EXPECT_EQ(refusal([&] { set_order(unit, "popSub", INT_MAX - 1, label); }), "22003");
  set_order(unit, "pop_Activity_UP", 3, label);
  set_order(unit, "popCases", INT_MAX, label);
  EXPECT_EQ(refusal([&] { add(unit, "below", address, cases); }), "22003");
  EXPECT_EQ(refusal([&] { relink(unit, "popAddressSub", cases); }), "22003");
}

TEST_F(ReferenceExample, APopulationThatSharesTheLowestOrderMovesAlone) {
  set_order(unit, "pop_Activity_UP", 2, label);
  EXPECT_THAT(set_order(unit, "query_ACTIVITY", 9, label), ElementsAre(Move{"query_ACTIVITY", 2, 9}));
}

TEST_F(ReferenceExample, APopulationThatSharesTheLowestOrderMayLinkBelowItsTable) {
  set_order(unit, "pop_Activity_UP", 2, label);
  relink(unit, "query_ACTIVITY", cases);
  EXPECT_THAT(orders(unit), ElementsAre(1, 2, 4, 2, 2, 5, 3));
}

TEST_F(ReferenceExample, ALinkThatAlreadyFitsMovesNothing) {
  EXPECT_THAT(relink(unit, "pop_Activity_UP", cases), IsEmpty());
}

TEST_F(ReferenceExample, ANewPopulationRunsNoEarlierThanItsTable) {
  add(unit, "direct", cases, customer);
  EXPECT_THAT(orders(unit), ElementsAre(1, 2, 2, 5, 2, 3, 3, 3));
}

TEST_F(ReferenceExample, ADisabledPopulationHoldsItsTablesOrder) {
  set_enabled(unit, "query_ACTIVITY", false);
  EXPECT_EQ(table_orders(unit).at(activity), 2);
  EXPECT_EQ(refusal([&] { drop_population(unit, "query_ACTIVITY", label); }), "2BP01");
}

TEST_F(ReferenceExample, RunsByOrderAndThenBytewiseByName) {
  EXPECT_THAT(running_order(unit), ElementsAre(0, 4, 1, 2, 5, 6, 3));
}

TEST_F(ReferenceExample, GroupsFollowTheSetting) {
  const auto groups = [&](int parallel) {
    return join(parallel_groups(unit, parallel), " ",
                [](const GroupedPopulation& each) { return cat(each.parallel_group); });
  };
  EXPECT_EQ(groups(1), "1 1 2 3 1 2 1");
  EXPECT_EQ(groups(2), "1 1 1 2 1 1 1");
  EXPECT_EQ(groups(3), "1 1 1 1 1 1 1");
}

TEST_F(ReferenceExample, NamesThatDifferOnlyInCaseMustBeExact) {
  EXPECT_EQ(find_population(unit, " POPSUB ").name, "popSub");
  add(unit, "PopSub", subscriber, customer);
  EXPECT_EQ(find_population(unit, "PopSub").name, "PopSub");
  EXPECT_EQ(refusal([&] { find_population(unit, "POPSUB"); }), "22023");
}

// The rules, stated again without the code under test.

int order_of_table(const Unit& unit, Oid table) {
  int lowest = INT_MAX;
  for (const Population& population : unit.populations) {
    lowest = population.target == table ? std::min(lowest, population.order) : lowest;
  }
  return lowest;
}

void expect_rules_hold(const Unit& unit) {
  for (const Population& population : unit.populations) {
    EXPECT_GT(population.order, population.is_root() ? 0 : order_of_table(unit, population.parent)) << population.name;
  }
  EXPECT_TRUE(std::ranges::any_of(unit.populations, [](const auto& each) { return each.is_root() && each.enabled; }));
}

bool is_in_chain(const Unit& unit, const Population& wanted, Oid table, const std::string& moved) {
  return std::ranges::any_of(unit.populations, [&](const Population& each) {
    return each.target == table && each.order == order_of_table(unit, table) && each.name != moved &&
           (each.name == wanted.name || is_in_chain(unit, wanted, each.parent, moved));
  });
}

class RandomEdits : public testing::TestWithParam<unsigned> {
 protected:
  static constexpr int tables = 7;

  RandomEdits() {
    unit.root = customer;
    add(unit, "root", customer, none);
  }

  int up_to(int most) { return static_cast<int>(random() % most) + 1; }
  Population any_population() { return unit.populations[random() % unit.populations.size()]; }

  void expect_shift(const Unit& before, const std::string& name, bool keeps_gaps) {
    const int old_order = find_population(before, name).order;
    const Population& moved = find_population(unit, name);
    for (const Population& was : before.populations) {
      const bool rises =
          was.name == name || (keeps_gaps && was.order > old_order && !is_in_chain(before, was, moved.parent, name));
      EXPECT_EQ(find_population(unit, was.name).order - was.order, rises ? moved.order - old_order : 0) << was.name;
      shifted += rises && was.name != name ? 1 : 0;
    }
  }

  void try_set_order(const Unit& before) {
    const Population chosen = any_population();
    const int order = chosen.order + up_to(7) - 4;
    set_order(unit, chosen.name, order, label);
    EXPECT_EQ(find_population(unit, chosen.name).order, order);
    const auto at_or_below = std::ranges::count_if(before.populations, [&](const Population& each) {
      return each.target == chosen.target && each.order <= chosen.order;
    });
    expect_shift(before, chosen.name, order > chosen.order && at_or_below == 1);
  }

  void try_link(const Unit& before) {
    const Population chosen = any_population();
    const Oid parent = any_population().target;
    relink(unit, chosen.name, parent);
    const int order = std::max(chosen.order, order_of_table(before, parent) + 1);
    EXPECT_EQ(find_population(unit, chosen.name).order, order);
    expect_shift(before, chosen.name, order > chosen.order);
  }

  void try_add(const Unit& before, int step) {
    const Oid target = up_to(tables);
    const Oid parent = up_to(10) == 1 ? none : any_population().target;
    add(unit, cat("p", step), target, parent, up_to(3) == 1 ? std::optional(up_to(9)) : std::nullopt, up_to(4) > 1);
    EXPECT_TRUE(std::equal(before.populations.begin(), before.populations.end(), unit.populations.begin()));
  }

  void try_an_edit(const Unit& before, int step) {
    const int kind = up_to(40);
    if (kind <= 12) {
      try_add(before, step);
    } else if (kind <= 22) {
      try_set_order(before);
    } else if (kind <= 32) {
      try_link(before);
    } else if (kind <= 36) {
      drop_population(unit, any_population().name, label);
    } else if (kind <= 39) {
      const Population chosen = any_population();
      set_enabled(unit, chosen.name, !chosen.enabled);
    } else {
      remove_tables(unit, {customer + up_to(tables - 1)});
      EXPECT_NO_THROW(check_rules(unit, {"", "", label}));
    }
  }

  Unit unit;
  std::mt19937 random{GetParam()};
  int shifted = 0;
};

TEST_P(RandomEdits, KeepTheRulesAndTheGapsOrChangeNothing) {
  int refused = 0;
  for (int step = 0; step < 400 && !HasFailure(); ++step) {
    SCOPED_TRACE(step);
    const Unit before = unit;
    try {
      try_an_edit(before, step);
    } catch (const Error&) {
      EXPECT_EQ(unit, before);
      ++refused;
    }
    expect_rules_hold(unit);
  }
  EXPECT_GT(refused, 0);
  EXPECT_GT(shifted, 0);
}

INSTANTIATE_TEST_SUITE_P(Seeds, RandomEdits, testing::Range(1U, 21U));

}  // namespace
}  // namespace lu::plan
