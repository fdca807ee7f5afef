#include "jobs/runs.hpp"

#include "jobs/pulse.hpp"

namespace lu::jobs {
namespace {

using pg::Value;

// Small enough for the server's spare shared memory, so the library needs no preloading.
struct SharedState {
  TimestampTz start;  // when it was made, which tells the runs from before a crash; PgStartTime would outlive one
  pg_atomic_uint32 ended_runs;
  ConditionVariable run_ended;
};

SharedState& shared_state() {
  static SharedState* const state = pg::call([]() noexcept {
    bool is_known = false;
    LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
    auto* const made = static_cast<SharedState*>(ShmemInitStruct("lu_population jobs", sizeof(SharedState), &is_known));
    if (!is_known) {
      made->start = GetCurrentTimestamp();
      pg_atomic_init_u32(&made->ended_runs, 0);
      ConditionVariableInit(&made->run_ended);
    }
    LWLockRelease(AddinShmemInitLock);
    return made;
  });
  return *state;
}

Value server_start() { return {TIMESTAMPTZOID, TimestampTzGetDatum(shared_state().start)}; }

int64 run_number(FullTransactionId transaction) { return static_cast<int64>(U64FromFullTransactionId(transaction)); }

std::vector<Run> runs_of(const Value& job, SnapshotData* snapshot) {
  std::vector<Run> runs;
  for (const pg::Row& row :
       query_extension(R"(
           SELECT job, number, login, workers, note FROM lu.job_run
           WHERE (job = $1 OR $1 IS NULL) AND database = $2 AND (server_start = $3 OR $4) ORDER BY number, job)",
                       {job, Value::of(MyDatabaseId), server_start(), Value::of(is_preloaded)}, snapshot)) {
    runs.push_back(
        {row[0].integer(), row[1].integer(), row[2].oid(), static_cast<int>(row[3].integer()), row[4].text()});
  }
  return runs;
}

}  // namespace

void begin_run(int64 job, int workers) {
  end_run(job);
  query_extension("INSERT INTO lu.job_run VALUES ($1, $2, $3, $4, $5, $6)",
                  {Value::of(job), Value::of(run_number(pg::call([]() noexcept { return GetTopFullTransactionId(); }))),
                   Value::of(MyDatabaseId), server_start(), Value::of(GetAuthenticatedUserId()), Value::of(workers)});
}

void end_run(int64 job) {
  query_extension("DELETE FROM lu.job_run WHERE job = $1", {Value::of(job)});
  note_changed_run();
}

void end_run_unless_busy(const Run& run) {
  query_extension(R"(DELETE FROM lu.job_run
                WHERE job = (SELECT job FROM lu.job_run WHERE job = $1 AND number = $2 FOR UPDATE SKIP LOCKED))",
                  {Value::of(run.job), Value::of(run.number)});
}

void set_note(int64 job, const std::string& note) {
  query_extension("UPDATE lu.job_run SET note = $2 WHERE job = $1", {Value::of(job), Value::of(note)});
}

int64 count_start(const Run& run) {
  pg::call([]() noexcept { ForceSyncCommit(); });
  const std::vector<pg::Row> rows =
      query_extension("UPDATE lu.job_run SET starts = starts + 1 WHERE job = $1 AND number = $2 RETURNING starts",
                      {Value::of(run.job), Value::of(run.number)});
  return rows.empty() ? 0 : rows.front().front().integer();
}

void forget_starts(int64 job) {
  query_extension("UPDATE lu.job_run SET starts = 0 WHERE job = $1 AND starts > 0", {Value::of(job)});
}

std::optional<Run> find_run(int64 job, SnapshotData* snapshot) {
  std::vector<Run> runs = runs_of(Value::of(job), snapshot);
  return runs.empty() ? std::nullopt : std::optional(std::move(runs.front()));
}

std::vector<Run> all_runs() { return runs_of(Value::null(INT8OID), nullptr); }

bool is_uncommitted(const Run& run) { return run.number == run_number(GetTopFullTransactionIdIfAny()); }

void announce_ended_run() {
  pg_atomic_fetch_add_u32(&shared_state().ended_runs, 1);
  pg::call(ConditionVariableBroadcast, &shared_state().run_ended);
}

uint32 ended_runs() { return pg_atomic_read_u32(&shared_state().ended_runs); }

void wait_for_ended_run(uint32 count, long timeout_ms) {
  pg::call(ConditionVariablePrepareToSleep, &shared_state().run_ended);
  if (ended_runs() == count) {
    pg::call(ConditionVariableTimedSleep, &shared_state().run_ended, timeout_ms, PG_WAIT_EXTENSION);
  }
  pg::call([]() noexcept { ConditionVariableCancelSleep(); });
}

}  // namespace lu::jobs
