// Decides which local rows belong to the call's instances, by following the owning links down from their root rows.
//
// These rows are the call's scope: one that is not marked here is never deleted for being absent from the source.
#pragma once

#include "unit/stored_rows.hpp"

namespace lu::sync {

class OwnedRows {
 public:
  // `duties` is by link. The rows that a population which does not run reaches are marked as kept.
  OwnedRows(const unit::Model& model, write::LocalTarget& store, std::vector<unit::Duty> duties)
      : model_(model), store_(store), duties_(std::move(duties)), finder_(model, store) {}

  // Forgets any earlier walk.
  void start(const rows::KeySet& ids);
  // Also walks below parents that are the instance's on the source, though here they may still be another's.
  void add_parent_keys(size_t link, const rows::KeySet& keys);
  // Does a small part of what is left. Returns false if nothing was.
  bool advance() { return walker_->advance(); }
  void finish() { walker_->finish(); }

  // Each as a link that does not run, and an entry that it has reached.
  [[nodiscard]] const std::vector<std::pair<size_t, uint32>>& kept_rows() const { return kept_rows_; }

 private:
  void visit(size_t link, rows::Place place, rows::Row row);

  const unit::Model& model_;
  write::LocalTarget& store_;
  std::vector<unit::Duty> duties_;
  unit::StoredRows finder_;
  std::unique_ptr<unit::Walker> walker_;
  std::vector<uint32> parent_keys_seen_;  // by link
  std::vector<std::pair<size_t, uint32>> kept_rows_;
};

}  // namespace lu::sync
