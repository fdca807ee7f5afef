// One try at a sync, from one snapshot of each source.
#pragma once

#include "sync/trace.hpp"
#include "unit/instances.hpp"
#include "unit/store.hpp"

namespace lu::sync {

enum class OnMissing : std::uint8_t { error, skip, remove };

struct SyncOptions {
  OnMissing on_missing = OnMissing::error;
  bool adopt = false;
  bool dry_run = false;
  bool only_stored = false;         // leaves out the instances that were deleted while the call waited for its turn
  rows::KeySet* skipped = nullptr;  // if set, it gets the ids that OnMissing::skip left alone
  Trace* trace = nullptr;
};

struct Synced {
  std::vector<write::Counts> tables;
  std::vector<unit::Ending> endings;  // by id
};

Error missing_ids_error(const unit::Model& model, const Names& ids);

// It runs in a subtransaction of its own, with the instances locked. `instances` is by id.
Synced attempt_sync(const unit::Model& model, const ReadPlan& plan, const rows::KeySet& ids,
                    const std::vector<unit::Instance>& instances, const SyncOptions& options);

}  // namespace lu::sync
