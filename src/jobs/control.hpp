// What a session does with jobs. It takes effect when the session's transaction commits. A command holds the job's
// control lock until then, and a worker takes that lock to commit, so nothing commits after a pause or a cancel has.
#pragma once

#include "jobs/items.hpp"

namespace lu::jobs {

// For the current role. Without `list`, the job's first worker has its kind list the items.
int64 start(const JobSpec& spec, const std::function<void(ItemList&)>& list = nullptr);

void command(int64 id, plan::JobCommand command);

// Returns when the job is neither waiting nor running.
void wait_for(int64 id);

// These take a job without an end. The first returns when it has done all that was due at the call. The second then
// ends it.
void catch_up(int64 id);
void end_caught_up(int64 id);

// Moves those jobs of version 0.1.0 whose owner's rights the current role has.
void update_jobs();

}  // namespace lu::jobs
