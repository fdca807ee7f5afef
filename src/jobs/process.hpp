// The background processes of jobs: a launcher at the server's start, a supervisor for each database that has runs, and
// the workers of each run. None keeps anything that its successor needs, so each may be killed at any time.
#pragma once

#include "pg/base.hpp"

namespace lu::jobs {

// Makes sure that the database has a supervisor, and that it stays until this transaction has ended.
void start_supervisor();

// From _PG_init: with the library preloaded, has the server look for unfinished jobs when it starts.
void resume_jobs_at_start();

// The processes' main functions.
void launch_supervisors();
void supervise_database();
void work_on_job();

// What a process is told when it starts.
struct Assignment {
  Oid database = InvalidOid;
  Oid login = InvalidOid;  // none for the server's own superuser
  int64 job = 0;
  int64 run = 0;
  bool leads = false;
};

// `type` is what pg_stat_activity shows. A process that `restarts` does so after any exit but a clean one.
BackgroundWorker describe_process(const char* function, const char* type, const std::string& name, bool restarts,
                                  const Assignment& assignment);

// In the new process: sets up its signals and logs in.
Assignment start_process();

// The background workers of this type in the whole server.
int count_processes(std::string_view type);

// A sleep that a cancel ends. It also does what an idle process has to.
void rest(std::chrono::milliseconds time);

}  // namespace lu::jobs
