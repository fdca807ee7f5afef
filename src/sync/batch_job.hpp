// The job that syncs instances.
#pragma once

#include "jobs/kind.hpp"
#include "sync/attempt.hpp"

namespace lu::sync {

inline constexpr std::string_view batch_kind = "batch";

// An empty query stands for the stored instances, unless the job is started with its items.
jobs::Arguments batch_arguments(const std::string& id_query, const SyncOptions& options);
std::unique_ptr<jobs::Kind> make_batch(const jobs::Job& job, const jobs::JobSpec& spec);

}  // namespace lu::sync
