// Decides when a supervisor is started: by a session that starts or resumes a job, and by the launcher for every
// database. Several may be started at once, and all but the one that gets the supervisor's lock leave again.
#include "jobs/locks.hpp"
#include "jobs/process.hpp"
#include "jobs/runs.hpp"
#include "pg/transaction.hpp"
#include "pg/workers.hpp"

namespace lu::jobs {
namespace {

using namespace std::chrono_literals;

constexpr int slots_for_first_job = 2;

// Null if the server has no free slot.
BackgroundWorkerHandle* launch_supervisor(Oid database) {
  BackgroundWorker wanted = describe_process("lu_supervisor_main", "lu_population supervisor",
                                             "lu_population supervisor", is_preloaded, {.database = database});
  BackgroundWorkerHandle* process = nullptr;
  return pg::call(RegisterDynamicBackgroundWorker, &wanted, &process) ? process : nullptr;
}

bool has_stopped(BackgroundWorkerHandle* process) {
  pid_t pid = 0;
  return pg::call(GetBackgroundWorkerPid, process, &pid) == BGWH_STOPPED;
}

// There is no SQL without a database.
std::vector<Oid> open_databases() {
  std::vector<Oid> databases;
  pg::transaction([&] {
    Relation catalog = pg::call(table_open, Oid{DatabaseRelationId}, AccessShareLock);
    TableScanDesc scan = pg::call(table_beginscan_catalog, catalog, 0, nullptr);
    while (HeapTuple tuple = pg::call(heap_getnext, scan, ForwardScanDirection)) {
      const auto* const database = reinterpret_cast<Form_pg_database>(GETSTRUCT(tuple));
      if (database->datallowconn) {
        databases.push_back(database->oid);
      }
    }
    pg::call(table_endscan, scan);
    pg::call(table_close, catalog, AccessShareLock);
  });
  return databases;
}

// Null if it is this process's own slot that the supervisors are waiting for.
BackgroundWorkerHandle* launch_in_turn(Oid database) {
  for (int idle_polls = 0; idle_polls < 25; rest(200ms)) {
    if (BackgroundWorkerHandle* const process = launch_supervisor(database)) {
      return process;
    }
    const bool is_stuck = count_processes("lu_population supervisor") > 0 && count_processes("lu_population job") == 0;
    idle_polls = is_stuck ? idle_polls + 1 : 0;
  }
  return nullptr;
}

}  // namespace

void start_supervisor() {
  Lock(LockKind::starting).take_for_transaction(ShareLock);
  // A parallel query, or the workers of a job that has just ended, may give their slots back in a moment.
  const auto deadline = std::chrono::steady_clock::now() + 2s;
  for (BackgroundWorkerHandle* process = nullptr; Lock(LockKind::supervisor).requests() == 0; rest(2ms)) {
    if (process != nullptr && !has_stopped(process)) {
      continue;
    }
    if (std::chrono::steady_clock::now() > deadline) {
      throw Error("53400", "could not start a background worker for the job")
          .with_detail("The first job of a database needs two free worker slots.")
          .with_hint("Raise max_worker_processes, or try again when other workers have ended.");
    }
    process = pg::free_slots() >= slots_for_first_job ? launch_supervisor(MyDatabaseId) : nullptr;
  }
}

void resume_jobs_at_start() {
  is_preloaded = process_shared_preload_libraries_in_progress;
  if (is_preloaded && !IsBinaryUpgrade) {
    BackgroundWorker launcher =
        describe_process("lu_launcher_main", "lu_population launcher", "lu_population launcher", true, {});
    pg::call(RegisterBackgroundWorker, &launcher);
  }
}

// The supervisor of a database without jobs leaves at once. One that stays is restarted by the server if need be.
// However many stay, this process's slot is left for their workers.
void launch_supervisors() {
  start_process();
  for (const Oid database : open_databases()) {
    BackgroundWorkerHandle* const process = launch_in_turn(database);
    if (process == nullptr) {
      pg::report(LOG, Error(sqlstate::success, "lu_population could not look for jobs in every database")
                          .with_hint("Raise max_worker_processes, or call lu.resume_job for jobs that keep waiting."));
      return;
    }
    for (int polls = 0; polls < 100 && !has_stopped(process); ++polls) {
      rest(5ms);
    }
  }
}

}  // namespace lu::jobs
