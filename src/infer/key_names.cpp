#include "infer/key_names.hpp"

#include "infer/words.hpp"
#include "plan/column_names.hpp"

namespace lu::infer {
namespace {

// Each multiplies a score.
constexpr double with_role_prefix = 0.9;   // target_account_id for accounts
constexpr double in_own_module = 0.95;     // ci_builds.pipeline_id for ci_pipelines
constexpr double in_other_module = 0.85;   // user_id for auth_user
constexpr double per_further_word = 0.95;  // group_id is for auth_group rather than auth_user_groups
constexpr double in_other_schema = 0.96;
constexpr double as_own_table = 0.85;  // parent_id
constexpr double as_person = 0.75;     // author_id for users
constexpr double per_later_person = 0.95;

std::string glued(std::span<const std::string> words) { return join(words, ""); }

// Such an id is another system's, even where it happens to equal one of ours.
bool is_foreign_prefix(std::span<const std::string> words) {
  static const WordList foreign(
      "external ext remote legacy upstream third provider imported stripe paypal braintree github google facebook "
      "twitter apple slack salesforce hubspot zendesk jira shopify ldap");
  return foreign.has_any(words);
}

bool means_own_table(const Names& stem) {
  static const WordList relations(
      "parent inreplyto replyto reply repliedto previous prev next root ancestor original predecessor successor "
      "reportsto movedto mergedinto duplicatedto supersededby replacedby forkedfrom copiedfrom");
  return relations.has(glued(stem)) || stem.back() == "of";
}

bool means_person(const Names& stem) {
  static const WordList roles(
      "by author owner creator updater editor modifier assignee reviewer approver reporter requester sender recipient "
      "receiver follower followed followee following friend actor moderator manager supervisor admin member buyer "
      "seller inviter invitee referrer uploader commenter watcher subscriber participant");
  return roles.has(stem.back()) || glued(stem) == "assignedto";
}

// Prisma keeps the links between Category and Post in columns A and B of table _CategoryToPost.
std::optional<KeyName> prisma_side(std::string_view table, bool is_first) {
  const Names words = plan::words_of(table);
  const auto to = std::ranges::find(words, "to");
  if (!table.starts_with('_') || to == words.begin() || words.end() - to < 2) {
    return std::nullopt;
  }
  return KeyName{is_first ? Names(words.begin(), to) : Names(to + 1, words.end())};
}

std::vector<ParentGuess> best_first(const std::map<size_t, double>& scores) {
  std::vector<ParentGuess> guesses;
  guesses.reserve(scores.size());
  for (const auto& [table, score] : scores) {
    guesses.push_back({table, score});
  }
  std::ranges::sort(guesses, {}, [](const ParentGuess& guess) { return std::pair(-guess.score, guess.table); });
  return guesses;
}

}  // namespace

std::optional<KeyName> key_name(std::string_view table, std::string_view column) {
  if (column == "A" || column == "B") {
    return prisma_side(table, column == "A");
  }
  static const WordList key_columns("id uuid guid code");
  Names words = plan::words_of(column);
  if (words.empty()) {
    return std::nullopt;
  }
  const std::string last = words.back();
  if (words.size() > 1 && key_columns.has_noun(last)) {
    words.pop_back();
    const bool is_plural = !key_columns.has(last);
    return KeyName{std::move(words), last.substr(0, last.size() - (is_plural ? 1 : 0)), is_plural};
  }
  if (words.size() == 1 && last.size() > 4 && last.ends_with("id")) {  // userId, made without quotes
    return KeyName{{last.substr(0, last.size() - 2)}};
  }
  const bool is_bare_role = words.size() > 1 && (last == "by" || (last == "to" && means_own_table(words)));
  return is_bare_role ? std::optional(KeyName{std::move(words)}) : std::nullopt;
}

bool names_type_of(const KeyName& key, std::string_view column) {
  return glued(plan::words_of(column)) == glued(key.stem) + "type";
}

bool only_mentions(const KeyName& key) {
  static const WordList prefixes("last latest previous prev next current default pinned original moved merged");
  const std::string stem = glued(key.stem);
  return prefixes.has(key.stem.front()) || key.stem.back() == "of" || stem.find("replyto") != std::string::npos;
}

void TableNames::add(const std::string& schema, std::string_view name) {
  const Names words = plan::words_of(name);
  for (size_t first = 0; first < words.size(); ++first) {
    if (first == 0 || !is_digit(words[first].front())) {
      endings_[glued(std::span(words).subspan(first))].push_back({tables_.size(), first});
    }
  }
  tables_.push_back({schema, words});
}

void TableNames::add_named(Scores& scores, size_t child, const std::string& noun, double weight) const {
  const Table& own = tables_.at(child);
  for (const std::string& form : singular_and_plurals(noun)) {
    const auto found = endings_.find(form);
    for (const Ending& ending : found == endings_.end() ? std::span<const Ending>() : found->second) {
      const Table& table = tables_[ending.table];
      double score = weight * (table.schema == own.schema ? 1 : in_other_schema);
      if (ending.first_word > 0) {
        if (ending.table == child && weight == 1) {  // project_members.member_id
          continue;
        }
        const Names modules = singular_and_plurals(table.words.front());
        const bool is_own = !own.words.empty() && std::ranges::count(modules, own.words.front()) > 0;
        score *= is_own ? in_own_module : in_other_module;
      }
      for (size_t word = 1; word < ending.first_word; ++word) {
        score *= per_further_word;
      }
      scores[ending.table] = std::max(scores[ending.table], score);
    }
  }
}

void TableNames::add_endings(Scores& scores, size_t child, const Names& words) const {
  double weight = 1;
  for (size_t first = 0; first < words.size() && !is_foreign_prefix(std::span(words).first(first)); ++first) {
    if (first == 0 || !is_digit(words[first].front())) {
      add_named(scores, child, glued(std::span(words).subspan(first)), weight);
      weight = first == 0 ? with_role_prefix : weight * per_further_word;
    }
  }
}

std::vector<ParentGuess> TableNames::parents_of(size_t child, const KeyName& key) const {
  Scores scores;
  add_endings(scores, child, key.stem);
  if (key.parent_column != "code" && !is_foreign_prefix(key.stem)) {
    if (means_own_table(key.stem)) {
      scores[child] = std::max(scores[child], as_own_table);
    }
    double weight = as_person;
    for (const char* const person : {"user", "account", "person", "employee", "member"}) {
      if (means_person(key.stem)) {
        add_named(scores, child, person, weight);
      }
      weight *= per_later_person;
    }
    // An employee's manager is an employee.
    if (const auto own = scores.find(child); own != scores.end() && means_person(key.stem)) {
      own->second = std::max(own->second, as_person / per_later_person);
    }
  }
  return best_first(scores);
}

std::vector<ParentGuess> TableNames::tables_of_class(size_t child, std::string_view name) const {
  Scores scores;
  add_endings(scores, child, plan::words_of(name));
  return best_first(scores);
}

}  // namespace lu::infer
