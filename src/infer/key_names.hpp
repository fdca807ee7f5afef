// Decides which tables a column may point at, by the naming conventions of Rails, Django and Prisma.
//
// Names only propose. Several tables may fit, and the types and values choose among them.
#pragma once

#include "core/base.hpp"

namespace lu::infer {

// `target_account_id` has the stem `target account`, and points at a column `id`.
struct KeyName {
  Names stem;
  std::string parent_column = "id";
  bool is_plural = false;
};

std::optional<KeyName> key_name(std::string_view table, std::string_view column);

// Whether `column` would hold the class of the row that the key points at.
bool names_type_of(const KeyName& key, std::string_view column);

// Whether its row only mentions the other, as with `in_reply_to_id` and `last_status_id`, and is no part of it.
bool only_mentions(const KeyName& key);

// Scores from here up rest on a table's name. Lower ones are guesses, which only values can support.
inline constexpr double named_score = 0.8;

struct ParentGuess {
  size_t table;
  double score;  // 1 for the table that the convention names
};

class TableNames {
 public:
  // Tables are numbered in the order in which they are added.
  void add(const std::string& schema, std::string_view name);

  // These give the best first.
  [[nodiscard]] std::vector<ParentGuess> parents_of(size_t child, const KeyName& key) const;
  // For a class such as `Admin::BlogPost`.
  [[nodiscard]] std::vector<ParentGuess> tables_of_class(size_t child, std::string_view name) const;

 private:
  struct Table {
    std::string schema;
    Names words;
  };
  struct Ending {
    size_t table;
    size_t first_word;
  };
  using Scores = std::map<size_t, double>;

  void add_named(Scores& scores, size_t child, const std::string& noun, double weight) const;
  void add_endings(Scores& scores, size_t child, const Names& words) const;

  std::vector<Table> tables_;
  std::unordered_map<std::string, std::vector<Ending>> endings_;  // by the last words of a name, joined
};

}  // namespace lu::infer
