#pragma once

#include "sync/attempt.hpp"

namespace lu::inspect {

struct ExplainedStep {
  std::string_view step;
  std::string population = {};
  Oid table = InvalidOid;
  std::optional<int64> rows = {};
  std::chrono::nanoseconds time = {};
  std::optional<int64> round_trips = {};
  std::string source_index = {};  // the CREATE INDEX that is missing
  std::string local_index = {};
  std::string sql = {};
};

// Runs a sync and takes it back. The caller has opened the model for writing and acts as the unit's owner.
std::vector<ExplainedStep> explain_sync(unit::Model& model, const rows::KeySet& ids, sync::SyncOptions options);

}  // namespace lu::inspect
