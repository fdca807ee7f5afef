// The refusals that protect rows which were made here, and that `adopt => true` lifts.
#pragma once

#include "sync/delete_candidates.hpp"
#include "sync/fetcher.hpp"
#include "write/diff.hpp"

namespace lu::sync {

// For a first sync: refuses to delete a row that no stored instance owned.
void refuse_foreign_deletes(const unit::Model& model, write::LocalTarget& store, const DeleteCandidates& candidates);

// Refuses to move a row away from a root row that no sync wrote and that the source has no equal of. Even
// `adopt` does not lift that for a generated one.
void refuse_collisions(const unit::Model& model, const ReadPlan& plan, write::LocalTarget& store, Fetcher& fetcher,
                       const rows::KeySet& call_ids, const std::vector<write::Changes>& changes, bool adopt);

// Whether a row that blocks a unique value looks like a stale copy, so that it may be changed and may be removed.
struct Staleness {
  bool may_change = false;
  bool may_remove = false;
};
Staleness judge_conflict(const unit::Model& model, write::LocalTarget& store, size_t table, uint32 entry);

}  // namespace lu::sync
