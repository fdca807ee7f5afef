// The job that syncs instances.
#pragma once

#include "jobs/kind.hpp"
#include "sync/attempt.hpp"

namespace lu::jobs {

inline constexpr std::string_view batch_kind = "batch";

// An empty query stands for the stored instances, unless the job is started with its items.
Arguments batch_arguments(const std::string& id_query, const sync::SyncOptions& options);
std::unique_ptr<Kind> make_batch(const Job& job, const JobSpec& spec);

}  // namespace lu::jobs
