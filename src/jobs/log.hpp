// What jobs write to the server's log, since no client may be waiting to hear of them.
//
// A line shows only what lu.jobs and lu.job_items show, so it holds no argument, no password and no unmasked value.
#pragma once

#include "jobs/items.hpp"

namespace lu::jobs {

// Whenever a first worker takes the job up.
void log_start(const Job& job, const StoredJob& stored);
void log_retry(const Job& job, const Error& error);
// Items that fail with the same error share a line.
void log_failures(const Job& job, const std::vector<Failure>& failures);
void log_stop(const Job& job, plan::JobState state, const std::string& detail);

}  // namespace lu::jobs
