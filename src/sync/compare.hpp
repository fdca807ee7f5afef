// Compares a unit's stored instances with what a sync would make of them, and neither writes nor locks a row.
#pragma once

#include "sync/sync.hpp"
#include "write/comparison.hpp"

namespace lu::sync {

// In compare.cpp.

// In running order. The model may be open for reading only.
std::vector<write::Comparison> compare(unit::Model& model);

// Stands where a sync's attempt writes.
class ChangeCounter {
 public:
  ChangeCounter(const unit::Model& model, const ReadPlan& plan, write::LocalTarget& store)
      : model_(model), plan_(plan), store_(store), is_uncertain_(store.size()) {}

  // Before these local populations read the tables as they are, where a sync would first write the lower orders.
  void check_input(const std::vector<size_t>& steps, const write::LocalTarget::TableFilter& is_read);
  [[nodiscard]] std::vector<write::Comparison> count(const std::vector<write::Changes>& changes) const;

 private:
  [[nodiscard]] write::Comparison count(size_t table, const write::Changes& changes) const;

  const unit::Model& model_;
  const ReadPlan& plan_;
  write::LocalTarget& store_;
  std::vector<bool> is_uncertain_;  // by table
};

// In attempt.cpp.

std::vector<write::Comparison> attempt_comparison(const unit::Model& model, const ReadPlan& plan,
                                                  const rows::KeySet& ids);

}  // namespace lu::sync
