// What a session does with jobs. It takes effect when the session's transaction commits.
#pragma once

#include "jobs/items.hpp"

namespace lu::jobs {

// For the current role. Without `list`, the job's first worker has its kind list the items.
int64 start(const Order& order, const std::function<void(ItemList&)>& list = nullptr);

void command(int64 id, plan::JobCommand command);

// Returns when the job is neither waiting nor running.
void wait_for(int64 id);

}  // namespace lu::jobs
