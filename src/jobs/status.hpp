// Decides the state that a job shows. It is stored as running while it should be; its run and the locks of its
// processes say whether it is waiting, running or interrupted.
#pragma once

#include "jobs/job.hpp"

namespace lu::jobs {

struct Status {
  StoredJob stored;
  plan::JobState state = plan::JobState::waiting;
  int workers = 0;
  bool is_uncommitted = false;  // this transaction has started or resumed it
};

// As committed by now, at any isolation level.
Status read_status(const Job& job);

// Does nothing for a job that the current role does not own, or that has gone. One damaged job must not keep anybody
// from the others, so an error in `work` becomes the warning "cannot `verb` job".
void with_own_job(int64 id, std::string_view verb, pg::Outcome outcome, const std::function<void(const Job&)>& work);

// The job's rows of lu.jobs and of lu.job_items.
inline constexpr size_t summary_reason = 15;  // the position of that column
std::vector<pg::Row> summary_rows(int64 id);
void store_item_rows(int64 id, Tuplestorestate* rows);

}  // namespace lu::jobs
