#pragma once

#include "unit/model.hpp"
#include "write/targets.hpp"

namespace lu::unit {

// Finds the local rows that the call's instances own, by following the owning links down from their root rows.
class Walk {
 public:
  // Rows that a link in `keeping` reaches are marked as kept.
  Walk(const Model& model, write::Targets& targets, std::vector<bool> keeping);
  ~Walk();
  Walk(const Walk&) = delete;
  Walk& operator=(const Walk&) = delete;

  // Forgets any earlier walk.
  void start(const rows::KeySet& ids);
  // Also walks below parents that are the instance's on the source, though here they may still be another's.
  void add_parent_keys(size_t link, const rows::KeySet& keys);
  // Does a small part of what is left. Returns false if nothing was.
  bool advance();
  void finish();

  // Each as a link in `keeping`, and an entry that it has reached.
  [[nodiscard]] const std::vector<std::pair<size_t, uint32>>& kept_rows() const { return kept_rows_; }

 private:
  struct Branch;
  Branch& branch(size_t link);
  void visit(size_t link, rows::Place place, rows::Row row);

  const Model& model_;
  write::Targets& targets_;
  std::vector<bool> keeping_;
  pg::Memory memory_;
  std::vector<std::unique_ptr<Branch>> branches_;  // by link
  std::vector<std::pair<size_t, uint32>> kept_rows_;
  size_t current_ = 0;
};

}  // namespace lu::unit
