// A database has one supervisor while it has jobs to run. It shares the worker slots among them, replaces a worker
// that dies, and ends those of a job that has been stopped. It runs no user's SQL.
#pragma once

#include "pg/base.hpp"

namespace lu::jobs {

// Makes sure that there is one, and that it stays until this transaction has ended.
void summon_supervisor();

// From _PG_init: with the library preloaded, has the server look for unfinished jobs when it starts.
void resume_jobs_at_start();

// The processes' main functions.
void supervise_database();
void visit_databases();

}  // namespace lu::jobs
