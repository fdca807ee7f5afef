// Makes one row that satisfies its table's rules, with the parents that it lacks.
//
// Other rows may copy a row's keys as soon as it is kept, so those never change afterwards. A foreign key whose parent
// cannot exist yet, as in a cycle, is deferred until the rest of the entity is made.
#pragma once

#include "generator/search.hpp"

namespace lu::generator {

using Given = std::vector<std::pair<int, std::string>>;  // by position

enum class Need : std::uint8_t {
  optional,  // it is left out rather than spoiled, or given a new owned parent
  wanted,
  required,
};

struct Wish {
  size_t table;
  Given given;
  Standing standing;
  Need need = Need::wanted;
  const Draft* owner = nullptr;
  Rule* filter = nullptr;
  bool is_guest = false;
};

class RowMaker {
 public:
  struct Failure {
    Error error{sqlstate::internal, ""};
    bool is_due_to_owner = false;  // the broken rule reads only what the row was given
  };

  RowMaker(const unit::Model& model, Recipe& recipe, Parents& parents, Dice& dice, Snapshot snapshot);

  // Null if it finds none, and then failure() says why.
  Draft* make(const Wish& wish);
  // Gives a row the parents that were deferred.
  void finish(Draft& row);
  [[nodiscard]] const Failure& failure() const { return failure_; }

  std::vector<bool> is_made;  // by owned table: whether its rows for this entity exist

 private:
  bool fill(Trial& trial, const Wish& wish);
  bool start_column(Trial& trial, ColumnRecipe& own);
  bool link_parents(Trial& trial, Need need);
  [[nodiscard]] bool has_to_wait(const Trial& trial, const Dependency& dependency) const;
  bool link_parent(Trial& trial, Dependency& dependency, Need need);
  bool add_parent(Trial& trial, Dependency& dependency, Need need, Rank rank = Rank::any);
  void give_owner(Wish& wish, const Draft& child);
  bool settle(Trial& trial, Rule* filter, Need need);
  Dependency* parent_to_add(const Trial& trial, const Rule& broken, Need need, const std::multiset<Dependency*>& tried);
  bool fail(const Trial& trial, const Rule& broken);

  const unit::Model& model_;
  Recipe& recipe_;
  Parents& parents_;
  Dice& dice_;
  TakenKeys taken_;
  std::vector<size_t> under_way_;  // the tables of the rows that wait for a new parent
  Failure failure_;
  bool has_failed_for_a_parent_ = false;
};

}  // namespace lu::generator
