#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "plan/mysql_blueprint.hpp"
#include "plan/mysql_names.hpp"

namespace lu::plan {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

Tokens mysql_tokens(std::string_view sql) {
  return tokenize_mysql(sql, [](const std::string& bytes) {
    return bytes.find_first_of(std::string("\xFF\0", 2)) == std::string::npos ? std::optional(bytes) : std::nullopt;
  });
}

// Takes each table's name, and what SHOW CREATE TABLE prints after it.
Blueprint blueprint_of(const std::map<std::string, std::string>& definitions, Casts casts = {}) {
  std::vector<ChosenTable> tables;
  std::set<std::string> names;
  for (const auto& [name, definition] : definitions) {
    tables.push_back({"S", name, "s", name, parse_mysql_table(mysql_tokens(cat("CREATE TABLE `t` ", definition)))});
    names.insert(name);
  }
  const LocalFacts facts{[](const std::string& name) { return name; },
                         [](const std::string& sql) { return sql.find("-00") == std::string::npos; },
                         [](const std::string&, const std::string&) { return std::nullopt; }};
  return translate_tables(tables, {{"s", names}}, casts, facts);
}

NewColumn column_of(const std::string& definition, Casts casts = {}) {
  return blueprint_of({{"t", cat("(`c` ", definition, ") DEFAULT CHARSET=utf8mb4")}}, std::move(casts))
      .tables[0]
      .columns[0];
}

// Empty if it does not translate.
std::string check_of(const std::string& condition) {
  const std::vector<NewPart> parts =
      blueprint_of(
          {{"t",
            cat("(`n` int, `f` tinyint(1), `s` text, `b` text COLLATE utf8mb4_bin, `d` date, CONSTRAINT `c` CHECK (",
                condition, "))")}})
          .tables[0]
          .parts;
  return parts.empty() ? "" : parts[0].expressions.at(0);
}

Names parts_of(const NewTable& table) {
  Names parts;
  std::ranges::transform(table.parts, std::back_inserter(parts),
                         [](const NewPart& part) { return cat(part.name_sql, " ", part.definition); });
  return parts;
}

TEST(MysqlNames, AreFoldedAndMadeDistinctInAnyOrder) {
  EXPECT_THAT(local_names({"Item", "item", "ITEM", "item_2", "Übung"}, false),
              ElementsAre("item_4", "item", "item_3", "item_2", "Übung"));
  EXPECT_THAT(local_names({"ITEM", "Item"}, false), ElementsAre("item", "item_2"));
  EXPECT_THAT(local_names({"Item", "ITEM"}, false), ElementsAre("item_2", "item"));
  EXPECT_THAT(local_names({"XMin", "ymin"}, true), ElementsAre("xmin_2", "ymin"));
}

TEST(MysqlNames, AreCutBetweenCharacters) {
  const std::string start(62, 'a');
  EXPECT_THAT(local_names({start + "é", start + "bc", start + "bd"}, true),
              ElementsAre(start, start + "b", start.substr(1) + "_2"));
}

TEST(MysqlTypes, HoldEveryValue) {
  for (const auto& [there, here] :
       std::map<std::string, std::string>{{"tinyint(1)", "boolean"},
                                          {"tinyint(1) AUTO_INCREMENT", "smallint"},
                                          {"tinyint(3) unsigned", "smallint"},
                                          {"smallint unsigned", "integer"},
                                          {"int(10) unsigned zerofill", "bigint"},
                                          {"bigint unsigned", "numeric(20,0)"},
                                          {"bigint unsigned AUTO_INCREMENT", "bigint"},
                                          {"decimal(65,30)", "numeric(65,30)"},
                                          {"float(7,4)", "real"},
                                          {"bit(1)", "boolean"},
                                          {"bit(12)", "bit(12)"},
                                          {"char(3)", "character varying(3)"},
                                          {"char(0)", "text"},
                                          {"time(6)", "interval"},
                                          {"longtext CHECK (json_valid(`c`))", "jsonb"},
                                          {"enum('a')", "s.t_c"},
                                          {"enum('?')", "text"},
                                          {"enum(x'F09F9982')", "s.t_c"},
                                          {cat("enum('", std::string(64, 'a'), "')"), "text"},
                                          {"point", "point"},
                                          {"polygon /*!80003 SRID 4326 */", "bytea"}}) {
    EXPECT_EQ(column_of(there).type.sql, here) << there;
  }
}

TEST(MysqlCasts, TheMostSpecificWins) {
  Casts casts;
  casts.add(" TINYINT (1) ", {"one"});
  casts.add("tinyint", {"any"});
  casts.add("integer(11) unsigned", {"unsigned"});
  EXPECT_EQ(column_of("tinyint(1)", casts).type.sql, "one");
  EXPECT_EQ(column_of("tinyint(4) unsigned", casts).type.sql, "any");
  EXPECT_EQ(column_of("int unsigned", casts).type.sql, "unsigned");
  EXPECT_EQ(column_of("int", casts).type.sql, "integer");
  casts.add("`T`.C", {"column"});
  EXPECT_EQ(column_of("tinyint(1)", casts).type.sql, "column");
  EXPECT_THROW(casts.add("rating", {"text"}), Error);
}

TEST(MysqlDefaults, AreWrittenAnew) {
  for (const auto& [there, here] : std::map<std::string, std::string>{
           {"int DEFAULT '7'", "7"},
           {"int DEFAULT -7", "'-7'::integer"},
           {"int DEFAULT NULL", ""},
           {"tinyint(1) DEFAULT 1", "'1'::boolean"},
           {"bit(5) DEFAULT b'101'", "'00101'::bit(5)"},
           {R"(text DEFAULT 'a''); b\\')", R"(E'a''); b\\')"},
           {R"(text DEFAULT (_utf8mb4'it\'s'))", "'it''s'"},
           {"binary(2) DEFAULT '\\0\xFF'", R"(E'\\x00ff'::bytea)"},
           {"binary(2) DEFAULT 0x00FF", R"(E'\\x00ff'::bytea)"},
           {"timestamp DEFAULT '2020-01-02 03:04:05'", "'2020-01-02 03:04:05+00'::timestamp with time zone"},
           {"datetime(3) DEFAULT CURRENT_TIMESTAMP(3) ON UPDATE CURRENT_TIMESTAMP(3)", "CURRENT_TIMESTAMP"},
           {"char(36) DEFAULT (uuid())", "(gen_random_uuid())::text"},
           {"date DEFAULT '2024-00-10'", ""},
           {"char(5) DEFAULT '?'", ""},
           {"text DEFAULT pg_read_file('x')", ""},
           {"int DEFAULT (`c` + 1)", ""}}) {
    EXPECT_EQ(column_of(there).default_sql, here) << there;
  }
}

TEST(MysqlChecks, KeepTheirMeaning) {
  EXPECT_EQ(check_of("`n` between -1 and 5 or `n` is null"), "((n BETWEEN (-1) AND 5) OR (n IS NULL))");
  EXPECT_EQ(check_of("`n` * 2 + 1"), "(((((n)::bigint * 2))::bigint + 1) <> 0)");
  EXPECT_EQ(check_of("`f` in (0,1)"), "((f)::integer IN (0, 1))");
  EXPECT_EQ(check_of("(`s` <> _utf8mb4'A')"), "(lower(s) <> lower('A'))");
  EXPECT_EQ(check_of("`b`  not like 'a%'"), "(NOT (b LIKE 'a%'))");
  EXPECT_EQ(check_of("regexp_like(`s`,'^a')"), "(s ~* '^a')");
  EXPECT_EQ(check_of("`d` > '2020-01-01'"), "(d > '2020-01-01'::timestamp)");
}

TEST(MysqlChecks, AreLeftOutUnlessTheyAreUnderstood) {
  for (const char* const condition :
       {"`s` > 'a'", "`s` = 1", "`n` = '1'", "`d` > 'now'", "`d` <> '0000-00-00'", "`n` & 1", "pg_sleep(1)",
        "`other` > 0", "`n` > 0; DROP TABLE t", "`s` regexp '\\\\b'", "`n` >"}) {
    EXPECT_EQ(check_of(condition), "") << condition;
  }
  EXPECT_EQ(check_of(cat(std::string(5000, '('), "`n`", std::string(5000, ')'))), "");
}

TEST(MysqlGeneratedColumns, AreComputedOnlyWhereTheValuesAreTheSame) {
  const Blueprint made =
      blueprint_of({{"t",
                     "(`n` int, `a` int GENERATED ALWAYS AS (`n` - 1) STORED, `b` int GENERATED ALWAYS AS "
                     "(`n` / 3) VIRTUAL, `c` int GENERATED ALWAYS AS (`a`) VIRTUAL)"}});
  EXPECT_EQ(made.tables[0].columns[1].generation_sql, "((n)::bigint - 1)");
  EXPECT_THAT(made.omissions.sentences(), ElementsAre(HasSubstr("values are copied: s.t.b, s.t.c.")));
}

TEST(MysqlIndexes, GetNamesOfTheirOwnAndEntriesThatFit) {
  const Blueprint made = blueprint_of(
      {{"a", "(`s` text, `v` varchar(9), PRIMARY KEY (`v`(3)), KEY `k` (`s`(9),`v`(3) DESC), UNIQUE KEY `b` (`v`(3)))"},
       {"b", "(`s` text, UNIQUE KEY `K` (`s`) USING HASH, KEY `f` ((lower(`s`))))"}});
  EXPECT_THAT(parts_of(made.tables[0]),
              ElementsAre("a_pkey PRIMARY KEY (v)", "a_k USING btree ((substr(s, 1, 9)), v DESC)",
                          "a_b USING btree ((substr(v, 1, 3)))"));
  EXPECT_THAT(parts_of(made.tables[1]), ElementsAre("b_k USING btree ((md5(s)))", "f USING btree ((lower(s)))"));
  EXPECT_THAT(made.omissions.sentences(), IsEmpty());
}

TEST(MysqlForeignKeys, TakeTheTypesOfTheirParents) {
  const auto child_of = [](const char* parent) {
    return cat("(`id` bigint unsigned, PRIMARY KEY (`id`), CONSTRAINT `up` FOREIGN KEY (`id`) REFERENCES `", parent,
               "` (`ID`) ON DELETE CASCADE)");
  };
  const Blueprint made =
      blueprint_of({{"a", child_of("b")},
                    {"b", child_of("c")},
                    {"c", "(`id` bigint unsigned AUTO_INCREMENT, PRIMARY KEY (`id`)) AUTO_INCREMENT=9"},
                    {"d", child_of("gone")}});
  EXPECT_EQ(made.tables[0].columns[0].type.sql, "bigint");
  EXPECT_EQ(made.tables[2].columns[0].last_id, 8);
  EXPECT_THAT(parts_of(made.tables[0]), Contains("up FOREIGN KEY (id) REFERENCES s.b(id) ON DELETE CASCADE"));
  EXPECT_THAT(made.omissions.sentences(), ElementsAre("Foreign keys to tables that are left out: s.d.up."));
}

TEST(MysqlIdentities, GiveWayToACounterBeyondBigint) {
  const Blueprint made =
      blueprint_of({{"t", "(`id` bigint unsigned AUTO_INCREMENT) AUTO_INCREMENT=9223372036854775809"}});
  EXPECT_EQ(made.tables[0].columns[0].type.sql, "numeric(20,0)");
  EXPECT_THAT(made.omissions.sentences(), ElementsAre("AUTO_INCREMENT of: s.t.id."));
}

}  // namespace
}  // namespace lu::plan
