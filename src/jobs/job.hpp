// Where jobs are stored, and whose they are.
//
// The jobs of a role are rows of two tables, lu.jobs_N and lu.jobs_N_items, where N is the job that they were made for.
// lu.job_definition says which tables hold a job, and whoever owns the tables owns the job. So other roles cannot read
// it, its owner's pg_dump can, and REASSIGN OWNED, DROP OWNED and a restore need no help from us.
//
// The owner may put anything into the tables, triggers included. So they are only ever touched as that role, and a job
// runs as that role and checks its rights afresh.
#pragma once

#include "jobs/arguments.hpp"
#include "plan/jobs.hpp"

namespace lu::jobs {

inline constexpr int max_workers = 64;
inline constexpr int max_chunk_items = 100'000;

struct Job {
  int64 id = 0;
  Oid owner = InvalidOid;
  int64 tables = 0;  // N, or zero while the job is in the tables that version 0.1.0 made for it

  [[nodiscard]] std::string name() const { return tables == 0 ? cat("job_", id) : cat("jobs_", tables); }
  [[nodiscard]] std::string table() const { return cat("lu.", name()); }
  [[nodiscard]] std::string items_table() const { return cat(table(), "_items"); }
};

// What a job was asked to do.
struct JobSpec {
  std::string kind;
  std::string subject;  // the unit or the source
  Arguments arguments;
  int workers = 1;
  int chunk_size = 1;
};

struct StoredJob {
  JobSpec spec;
  Names settings;  // the starter's, as names and values in turn
  plan::JobState state = plan::JobState::running;
  bool is_listed = false;
  int64 items = 0;
  int64 ended_items = 0;
};

// Acts as the job's owner, with settings that suit the statements on its tables.
class AsJobOwner {
 public:
  explicit AsJobOwner(const Job& job);

 private:
  pg::RunAs run_as_;
  pg::LocalSettings settings_;
};

// $1 is the job's id, and `parameters` follow it. The tables hold other jobs too, so every statement must use $1.
std::vector<pg::Row> query_job(const Job& job, const std::string& sql, pg::Row parameters = {},
                               SnapshotData* snapshot = nullptr);
// Changes the job's own row, with parameters as above.
void update_job(const Job& job, std::string_view assignments, pg::Row parameters = {});
// For the extension's own tables.
std::vector<pg::Row> query_extension(const std::string& sql, const pg::Row& parameters = {},
                                     SnapshotData* snapshot = nullptr);

// Chooses tables of `owner` for a job, or makes them. They stay at least until this transaction ends.
Job place_job(int64 id, Oid owner);
// For the current role, with no items yet.
Job create_job(const JobSpec& spec);
// The tables go with their last job, so that nothing keeps its owner from being dropped.
void drop_job(const Job& job);
void tie_to_extension(const Job& job);

// As committed by now, whoever owns it.
std::optional<Job> find_job(int64 id);
bool is_own(const Job& job);

StoredJob read_job(const Job& job, SnapshotData* snapshot = nullptr);
void set_state(const Job& job, plan::JobState state, const Error* reason = nullptr);

// The message with its detail and hint.
std::string error_text(const Error& error);

}  // namespace lu::jobs
