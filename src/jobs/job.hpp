// A job's own two tables: lu.job_N with one row, and lu.job_N_items. They are ordinary tables of its starter, so other
// roles cannot read them and the starter's pg_dump can. Their owner may put anything into them. So they are only ever
// touched as that role, and a job runs as that role and checks its rights afresh.
#pragma once

#include "pg/base.hpp"

#include "plan/jobs.hpp"

namespace lu::jobs {

inline constexpr int max_workers = 64;
inline constexpr int max_chunk_items = 100'000;

struct Job {
  int64 id = 0;
  Oid owner = InvalidOid;

  [[nodiscard]] std::string table() const;
  [[nodiscard]] std::string items_table() const;
};

// What a job was asked to do.
struct Order {
  std::string kind;
  std::string subject;  // the unit or the source
  Names arguments;      // in the kind's own order
  int workers = 1;
  int chunk_size = 1;
};

struct StoredJob {
  Order order;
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

std::vector<pg::Row> query_as_owner(const Job& job, const std::string& sql, const pg::Row& parameters = {},
                                    SnapshotData* snapshot = nullptr);

// For the current role, with no items yet.
Job create_job(const Order& order);
void drop_job(const Job& job);
void tie_to_extension(int64 id);

// Whoever owns it.
std::optional<Job> find_job(int64 id);
// Nothing unless the current role has its owner's rights.
std::optional<Job> find_own_job(int64 id);

StoredJob read_job(const Job& job, SnapshotData* snapshot = nullptr);
void set_state(const Job& job, plan::JobState state, const Error* reason = nullptr);
// Makes the rate count from now.
void restart_clock(const Job& job);

// The message with its detail and hint.
std::string error_text(const Error& error);

}  // namespace lu::jobs
