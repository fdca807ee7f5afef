// Stops a sync once it has fetched more than max_rows rows, and says by which links most of them came.
//
// A row counts once, as in the result of a sync, and for the step that brought it first.
#pragma once

#include "sync/read_plan.hpp"

namespace lu::sync {

class RowLimit {
 public:
  RowLimit(const unit::Model& model, const ReadPlan& plan, int64 max_rows)
      : model_(model), plan_(plan), max_rows_(max_rows), is_counted_(model.tables.size()), steps_(plan.steps.size()) {}

  // Throws for the row that is one too many.
  void count_row(size_t step, uint32 entry);
  // For a key that `step` has not been given before.
  void count_key(size_t step, size_t feeder) { ++steps_[step].keys_by_feeder[feeder]; }

 private:
  struct Counts {
    int64 rows = 0;
    std::map<size_t, int64> keys_by_feeder;
  };

  [[nodiscard]] std::vector<size_t> chain_to(size_t last) const;
  [[nodiscard]] std::string describe(size_t step) const;
  [[nodiscard]] Error exceeded() const;

  const unit::Model& model_;
  const ReadPlan& plan_;
  int64 max_rows_;
  int64 rows_ = 0;
  std::vector<std::vector<bool>> is_counted_;  // by table and entry
  std::vector<Counts> steps_;
};

}  // namespace lu::sync
