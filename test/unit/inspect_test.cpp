#include <gmock/gmock.h>

#include "core/progress_line.hpp"
#include "core/text.hpp"
#include "plan/diagram.hpp"
#include "plan/why.hpp"

namespace lu::plan {
namespace {

using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using Kind = Omission::Kind;

enum : Oid { none, customer, orders, product, review, vote, island };

void add(Unit& unit, const std::string& name, Oid target, Oid parent, int order, bool owned = true) {
  Population& population = unit.populations.emplace_back();
  population.name = name;
  population.target = target;
  population.parent = parent;
  population.order = order;
  population.owned = owned;
}

Unit shop() {
  Unit unit;
  unit.name = "shop";
  unit.root = customer;
  add(unit, "customer", customer, none, 1);
  add(unit, "orders", orders, customer, 2);
  add(unit, "product", product, orders, 5, false);
  return unit;
}

std::string label(Oid table) { return cat("table", table); }

Schema schema_with(std::initializer_list<std::pair<Oid, Oid>> keys) {
  Schema schema;
  for (Oid table = customer; table <= island; ++table) {
    schema.tables[table].name = label(table);
  }
  for (const auto& [child, parent] : keys) {
    schema.foreign_keys.push_back({"key", child, parent, {"parent_id"}, {"id"}});
  }
  return schema;
}

auto has_kind(Kind kind) { return Field(&Omission::kind, kind); }

TEST(Diagram, TablesStandAtTheirLowestOrder) {
  Unit unit = shop();
  add(unit, "favourite", product, customer, 3, false);
  const std::string text = to_mermaid(unit_diagram(unit, label));
  EXPECT_THAT(text, HasSubstr("subgraph rank3 [\"order 3\"]\n    t2[\"<b>table3</b><br>3 favourite, from table1<br>5 "
                              "product, from table2\"]:::referenced\n  end"));
  EXPECT_THAT(text, Not(HasSubstr("rank5")));
  EXPECT_THAT(text, HasSubstr("t1 -.-> t2"));
}

TEST(Diagram, OwnedReferencedAndDisabledLinksDiffer) {
  Unit unit = shop();
  add(unit, "review", review, customer, 2);
  unit.populations.back().enabled = false;
  const Diagram diagram = unit_diagram(unit, label);
  const std::string mermaid = to_mermaid(diagram);
  EXPECT_THAT(mermaid, HasSubstr("t0 ==> t1"));
  EXPECT_THAT(mermaid, HasSubstr("t0 -.-x t2"));
  EXPECT_THAT(mermaid, HasSubstr("t2[\"<b>table4</b><br>2 review, disabled\"]:::disabled"));
  const std::string dot = to_dot(diagram);
  EXPECT_THAT(dot, HasSubstr("t0 -> t1 [penwidth=2"));
  EXPECT_THAT(dot, HasSubstr("t0 -> t2 [style=dotted"));
  EXPECT_THAT(dot, HasSubstr("t1 -> t3 [style=dashed"));
}

TEST(Diagram, MarkupStaysText) {
  Diagram diagram;
  diagram.boxes.push_back({"a\"]<b>&amp;\\N\n%%_x_ `é` a_b.c", {}});
  EXPECT_THAT(to_mermaid(diagram),
              HasSubstr("t0[\"<b>a#34;#93;#60;b#62;#38;amp#59;#92;<wbr>N #37;#37;#95;x#95; #96;é#96; a_b.c</b>"));
  EXPECT_THAT(to_dot(diagram), HasSubstr(R"(<b>a&#34;&#93;&#60;b&#62;&#38;amp;\\N %%_x_ `é` a_b.c</b>)"));
  diagram.boxes.push_back({"$$x fa:y", {}});
  EXPECT_THAT(to_mermaid(diagram), HasSubstr("<b>#36;<wbr>#36;<wbr>x fa#58;<wbr>y</b>"));
}

TEST(Why, TheChainLeadsFromTheRoot) {
  EXPECT_THAT(chain_to(shop(), product), ElementsAre(0, 1, 2));
  EXPECT_THAT(chain_to(shop(), customer), ElementsAre(0));
  EXPECT_THAT(chain_to(shop(), review), IsEmpty());
}

TEST(Why, AChainThatRunsOrOwnsBeatsAShorterOne) {
  Unit unit = shop();
  add(unit, "latest_review", review, customer, 2, false);
  add(unit, "review", review, orders, 3);
  EXPECT_THAT(chain_to(unit, review), ElementsAre(0, 1, 4));
  unit.populations[1].enabled = false;
  EXPECT_THAT(chain_to(unit, review), ElementsAre(0, 3));
  EXPECT_THAT(chain_to(unit, product), ElementsAre(0, 1, 2));
}

TEST(Why, ATableBehindAnotherGetsThePathAndItsObstacle) {
  const Schema schema = schema_with({{review, product}, {vote, review}, {vote, vote}});
  const std::vector<Omission> omissions = omissions_of(shop(), schema, {}, vote);
  ASSERT_THAT(omissions, ElementsAre(has_kind(Kind::behind), has_kind(Kind::below_referenced)));
  EXPECT_EQ(omissions[0].link, (Link{vote, review, {"parent_id"}, {"id"}}));
  EXPECT_EQ(omissions[1].link, (Link{review, product, {"parent_id"}, {"id"}}));
  EXPECT_THAT(omissions_of(shop(), schema, {}, island), IsEmpty());
}

TEST(Why, EachRuleOfDiscoveryIsNamed) {
  Unit unit = shop();
  Schema schema = schema_with({{review, customer}});
  const auto omissions = [&](const std::set<Link>& made = {}) { return omissions_of(unit, schema, made, review); };
  EXPECT_THAT(omissions(), ElementsAre(has_kind(Kind::none)));
  EXPECT_THAT(omissions({{review, customer, {"parent_id"}, {"id"}}}), ElementsAre(has_kind(Kind::dropped)));
  schema.tables[customer].children = {review};
  EXPECT_THAT(omissions(), ElementsAre(has_kind(Kind::child_of_root)));
  unit.excluded = {review};
  EXPECT_THAT(omissions(), ElementsAre(has_kind(Kind::excluded)));
  schema.foreign_keys[0].clears_on_delete = true;
  EXPECT_THAT(omissions(), ElementsAre(has_kind(Kind::clears_on_delete)));
}

TEST(ProgressLine, HasABarAndTheTimeLeft) {
  EXPECT_EQ(progress_line(50, 200, 25, "rows"), " [#####---------------] 25%, 50 of 200 rows, 6 s left");
  EXPECT_THAT(progress_line(1, 76, 0.25, "rows"), testing::EndsWith(", 5 min left"));
  EXPECT_THAT(progress_line(1, 2701, 0.25, "rows"), testing::EndsWith(", 3 h left"));
}

TEST(ProgressLine, GuessesNothing) {
  EXPECT_EQ(progress_line(0, 0, 0, "rows"), "");
  EXPECT_EQ(progress_line(7, 0, 3, "rows"), ", 7 rows");
  EXPECT_EQ(progress_line(0, 7, 0, "rows"), " [--------------------] 0%, 0 of 7 rows");
  EXPECT_EQ(progress_line(7, 7, 3, "rows"), " [####################] 100%, 7 of 7 rows");
}

}  // namespace
}  // namespace lu::plan
