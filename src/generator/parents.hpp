// The rows of the entity that is being made, and the rows that one of them may reference.
//
// An owned row is referenced only from its own entity, so that each entity can be deleted alone. A row that needs a
// second root row, as a transfer between two accounts does, gets a guest: a root row that is no entity.
#pragma once

#include "generator/draft.hpp"

namespace lu::generator {

class Parents {
 public:
  // Gets a parent's key, and the parent if it is a row of the entity. Returns true to stop.
  using Visitor = std::function<bool(const Names& key, const Draft* parent)>;

  explicit Parents(const unit::Model& model)
      : model_(model), by_table_(model.tables.size()), shared_(by_table_.size()) {}

  Draft& keep(Draft row, bool is_guest);
  // Keeps some of the rows that later entities may share.
  void end_entity();

  // Offers the parents that agree with the columns that the row holds, the most fitting first.
  bool offer(const Trial& trial, Dependency& dependency, plan::Random& random, const Visitor& visit);

  [[nodiscard]] std::deque<Draft>& rows() { return rows_; }
  // Without guests.
  [[nodiscard]] const std::vector<const Draft*>& rows_of(size_t table) const { return by_table_[table]; }
  [[nodiscard]] bool is_owned(size_t table) const { return table != unit::none && !model_.owning_links[table].empty(); }

 private:
  // The rows of a table by their values in some columns.
  struct Index {
    size_t rows = 0;  // so many are in it
    std::map<Names, std::vector<const Draft*>> by_values;
  };

  const std::vector<const Draft*>& agreeing_rows(const Trial& trial, const Dependency& dependency);

  const unit::Model& model_;
  std::deque<Draft> rows_;
  std::vector<std::vector<const Draft*>> by_table_;
  std::vector<std::vector<Draft>> shared_;  // by table: guests, and referenced rows of earlier entities
  std::map<std::pair<size_t, Positions>, Index> indexes_;
};

// The nearest row of the table among the row's parents and theirs, or null.
const Draft* ancestor_in(const Draft& row, size_t table);

}  // namespace lu::generator
