// Which jobs should have workers now. A run lasts from the start or resumption of a job until it stops, and is a row of
// lu.job_run. Only the extension reads or writes that table, and no dump holds it, so neither an edited nor a restored
// job starts by itself.
#pragma once

#include "jobs/job.hpp"

namespace lu::jobs {

// Whether the library is in shared_preload_libraries, so that runs go on after a restart.
inline bool is_preloaded = false;

struct Run {
  int64 job = 0;
  int64 number = 0;        // of the transaction that began it
  Oid login = InvalidOid;  // of that transaction's session
  int workers = 1;
  std::string note;  // from its first worker to the others
};

// Replaces any other run of the job.
void begin_run(int64 job, int workers);
void end_run(int64 job);
// Does nothing while another transaction changes the run.
void end_run_unless_busy(const Run& run);
void set_note(int64 job, const std::string& note);

// How often a first worker has started since the run last recorded an item, this start included. The count outlives
// a crash of the server.
int64 count_start(const Run& run);
void forget_starts(int64 job);

// Neither gives the runs of a copied database, nor those from before a restart unless the library is preloaded.
std::optional<Run> find_run(int64 job, SnapshotData* snapshot = nullptr);
std::vector<Run> all_runs();

bool is_uncommitted(const Run& run);

// Wakes the sessions in wait_for_ended_run(). Call it after the commit that ended a run.
void announce_ended_run();
// Read the count before looking at a job, and then sleep until it changes: no announcement falls in between.
uint32 ended_runs();
void wait_for_ended_run(uint32 count, long timeout_ms);

}  // namespace lu::jobs
