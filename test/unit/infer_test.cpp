#include <gmock/gmock.h>

#include "infer/copies.hpp"
#include "infer/key_names.hpp"
#include "infer/personal.hpp"
#include "plan/column_names.hpp"

namespace lu::infer {
namespace {

using testing::ElementsAre;

TEST(Words, FollowCaseAndDigits) {
  EXPECT_THAT(plan::words_of("lastIPAddress"), ElementsAre("last", "ip", "address"));
  EXPECT_THAT(plan::words_of("userIDs"), ElementsAre("user", "ids"));
  EXPECT_THAT(plan::words_of("_oauth2_TOKEN"), ElementsAre("oauth", "2", "token"));
}

// The first table has the column.
std::string best_parent(const Names& tables, std::string_view column) {
  TableNames names;
  for (const std::string& table : tables) {
    names.add("public", table);
  }
  const std::optional<KeyName> key = key_name(tables.front(), column);
  const std::vector<ParentGuess> guesses = key ? names.parents_of(0, *key) : std::vector<ParentGuess>{};
  return guesses.empty() ? "" : tables[guesses.front().table];
}

TEST(KeyNames, KnowPlurals) {
  const Names tables{"t", "sales_people", "children", "statuses", "analyses", "media", "shelves", "companies", "t_12"};
  const Names columns{"salesPersonId", "child_id", "status_id",   "analysis_id",
                      "medium_id",     "shelf_id", "company_ids", "t_12_id"};
  for (size_t i = 0; i < columns.size(); ++i) {
    EXPECT_EQ(best_parent(tables, columns[i]), tables[i + 1]);
  }
}

TEST(KeyNames, PreferTheNearestName) {
  EXPECT_EQ(best_parent({"posts", "project_users", "users"}, "user_id"), "users");
  EXPECT_EQ(best_parent({"ci_builds", "ml_pipelines", "ci_pipelines"}, "pipeline_id"), "ci_pipelines");
  EXPECT_EQ(best_parent({"blog_post", "auth_user_groups", "auth_group"}, "group_id"), "auth_group");
  EXPECT_EQ(best_parent({"blog_post", "auth_user"}, "created_by"), "auth_user");
  EXPECT_EQ(best_parent({"posts", "users", "authors"}, "author_id"), "authors");
  EXPECT_EQ(best_parent({"employees", "users"}, "manager_id"), "employees");
  EXPECT_EQ(best_parent({"posts", "customers"}, "stripe_customer_id"), "");
  EXPECT_EQ(best_parent({"posts", "users"}, "id"), "");
}

TEST(Personal, NamesCountByTheirEnd) {
  EXPECT_EQ(kind_by_name("t", "billingEmailAddress"), Personal::email);
  EXPECT_EQ(kind_by_name("t", "current_sign_in_ip"), Personal::ip);
  EXPECT_EQ(kind_by_name("t", "address_line_2"), Personal::street);
  EXPECT_EQ(kind_by_name("t", "reset_password_token"), Personal::secret);
  EXPECT_EQ(kind_by_name("customers", "name"), Personal::full_name);
  EXPECT_EQ(kind_by_name("User", "displayName"), Personal::full_name);
  EXPECT_EQ(kind_by_name("phones", "number"), Personal::phone);
  for (const char* const name :
       {"name", "email_template", "address_id", "mac_address", "show_email", "_", "file_name"}) {
    EXPECT_EQ(kind_by_name("products", name), Personal::none) << name;
  }
}

TEST(Personal, ValuesCountByTheirFormat) {
  const std::map<std::string, Personal> kinds{{"o'neil+x@mail.example.org", Personal::email},
                                              {"GB82 WEST 1234 5698 7654 32", Personal::iban},
                                              {"4111-1111-1111-1111", Personal::card},
                                              {"2001:db8::1", Personal::ip},
                                              {"030 1234567", Personal::phone},
                                              {"078-05-1120", Personal::account},
                                              {"12 Elm St.", Personal::street},
                                              {"Smith, Mary", Personal::full_name}};
  for (const auto& [value, kind] : kinds) {
    EXPECT_EQ(kind_of_value(value), kind) << value;
  }
  for (const char* const value :
       {"logo@2x.png", "4111-1111-1111-1112", "0-306-40615-2", "1.2.3.999", "12:30:45", "@", " ", "+48.8566140",
        "01-02-2020", "123e4567-e89b-12d3-a456-426614174000", "Garden Hose"}) {
    EXPECT_EQ(kind_of_value(value), Personal::none) << value;
  }
  EXPECT_EQ(kind_within("see <mailto:ada@example.org>."), Personal::email);
  EXPECT_EQ(kind_within("Mozilla/5.0 Chrome/120.0.0.0"), Personal::none);
}

bool is_copied(std::string_view value, std::string_view text) {
  CopyFinder finder(4096);
  finder.preview(text);
  finder.add(value, 0);
  bool is_found = false;
  finder.find(text, [&](std::uint32_t /*origin*/) { is_found = true; });
  return is_found;
}

TEST(Copies, AreSequencesOfWords) {
  EXPECT_TRUE(is_copied("ada@example.org", "/unsubscribe?to=ADA%40Example.org"));
  EXPECT_TRUE(is_copied("202-555-0143", "tel(202) 555 0143"));
  EXPECT_TRUE(is_copied("Иван Петров", "«ИВАН ПЕТРОВ»"));
  EXPECT_TRUE(is_copied("张三丰", "请联系张三丰先生"));
  EXPECT_TRUE(is_copied("Anna", " anna."));
  EXPECT_FALSE(is_copied("Anna", "for Anna"));
  EXPECT_FALSE(is_copied("Al", "Al"));
  EXPECT_FALSE(is_copied("Smith", "Blacksmith"));
  EXPECT_FALSE(is_copied("", "\xff\x80"));
}

}  // namespace
}  // namespace lu::infer
