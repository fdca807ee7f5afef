// Makes up the rows of one entity after another.
#pragma once

#include "generator/recipe.hpp"

namespace lu::generator {

// The table and the column that a value was being made for, if that failed.
using CurrentColumn = std::pair<size_t, const Column*>;

class Generator {
 public:
  // `salt` keeps unique values apart from those that earlier calls made with the same seed.
  Generator(const unit::Model& model, write::LocalTarget& store, Recipe& recipe, int64 seed, uint64 salt,
            CurrentColumn& current);

  // Passes each new row to `receive`, the root row first.
  void make_entity(const std::function<void(size_t table, rows::Row row)>& receive);

 private:
  struct Draft {
    size_t table;
    std::vector<std::optional<std::string>> texts;  // by position; nothing for NULL
    std::vector<bool> is_set;
    std::vector<bool> is_claimed;  // by key
  };
  using Given = std::vector<std::pair<const Column*, std::string>>;

  void add_children(size_t number);
  Draft* add_row(size_t table, const Given& given, int64 sibling, bool is_needed);
  void fill(Draft& row, int64 sibling);
  void evaluate(Draft& row);
  rows::Row datums_of(const Draft& row);
  static void set(Draft& row, const Column& column, const std::optional<std::string>& text);
  [[nodiscard]] Names claim_keys(Draft& row);
  void satisfy(Draft& row, Dependency& dependency);
  bool take_existing_parent(Draft& row, Dependency& dependency);
  bool try_parent(Draft& row, const Dependency& dependency, const Names& key);
  [[nodiscard]] std::optional<Names> key_of(const Draft& row, const Names& columns) const;
  [[nodiscard]] bool may_share_stored_parent(const Draft& row, const Dependency& dependency) const;
  [[nodiscard]] bool is_owned(size_t table) const { return table != unit::none && !model_.owning_links[table].empty(); }

  const unit::Model& model_;
  write::LocalTarget& store_;
  Recipe& recipe_;
  CurrentColumn& current_;
  plan::Random random_;
  plan::Random unique_random_;
  std::deque<Draft> rows_;                      // of the entity
  std::vector<std::deque<Draft>> shared_rows_;  // by table: referenced rows of earlier entities
  std::unordered_set<std::string> taken_keys_;
  rows::RowBuffer datums_;
  int depth_ = 0;
};

}  // namespace lu::generator
