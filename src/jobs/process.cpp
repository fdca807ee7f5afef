#include "jobs/process.hpp"

#include "pg/workers.hpp"

namespace lu::jobs {
namespace {

bool is_logging_in = false;

// Or else a process that restarts would try a dropped database for ever.
void give_up_after_failed_login(int code, Datum /*argument*/) {
  if (code != 0 && std::exchange(is_logging_in, false)) {
    proc_exit(0);
  }
}

}  // namespace

BackgroundWorker describe_process(const char* function, const char* type, const std::string& name, bool restarts,
                                  const Assignment& assignment) {
  BackgroundWorker process{};
  process.bgw_flags = BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION;
  process.bgw_start_time = BgWorkerStart_RecoveryFinished;
  process.bgw_restart_time = restarts ? 1 : BGW_NEVER_RESTART;
  strlcpy(process.bgw_library_name, "lu_population", sizeof process.bgw_library_name);
  strlcpy(process.bgw_function_name, function, sizeof process.bgw_function_name);
  strlcpy(process.bgw_type, type, sizeof process.bgw_type);
  strlcpy(process.bgw_name, name.c_str(), sizeof process.bgw_name);
  memcpy(process.bgw_extra, &assignment, sizeof assignment);
  return process;
}

Assignment start_process() {
  Assignment assignment;
  memcpy(&assignment, MyBgworkerEntry->bgw_extra, sizeof assignment);
  pg::call([&]() noexcept {
    pqsignal(SIGTERM, die);
    pqsignal(SIGHUP, SignalHandlerForConfigReload);
    BackgroundWorkerUnblockSignals();
    before_shmem_exit(give_up_after_failed_login, 0);
    is_logging_in = true;
    BackgroundWorkerInitializeConnectionByOid(assignment.database, assignment.login, 0);
    is_logging_in = false;
    SetConfigOption("application_name", MyBgworkerEntry->bgw_name, PGC_USERSET, PGC_S_SESSION);
    SetConfigOption("default_transaction_isolation", "read committed", PGC_USERSET, PGC_S_SESSION);
    SetConfigOption("default_transaction_read_only", "off", PGC_USERSET, PGC_S_SESSION);
    SetConfigOption("lock_timeout", "0", PGC_USERSET, PGC_S_SESSION);
    // A role's own limit, on the versions that have it, would end the worker in the middle of every long chunk.
    set_config_option("transaction_timeout", "0", PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SET, true, DEBUG1, false);
  });
  return assignment;
}

int count_processes(std::string_view type) {
  int count = 0;
  for (const PGPROC& process : std::span(ProcGlobal->allProcs, ProcGlobal->allProcCount)) {
    const int pid = process.pid;
    if (process.procgloballist == &ProcGlobal->bgworkerFreeProcs && pid != 0) {
      const char* const its_type = pg::call(GetBackgroundWorkerTypeByPid, pid);
      count += its_type != nullptr && its_type == type ? 1 : 0;
    }
  }
  return count;
}

void rest(std::chrono::milliseconds time) {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point end = Clock::now() + time;
  do {
    pg::wait_for_latch(std::max(0L, std::chrono::ceil<std::chrono::milliseconds>(end - Clock::now()).count()));
    if (MyBgworkerEntry != nullptr) {
      pg::do_idle_duties();
    }
  } while (Clock::now() < end);
}

}  // namespace lu::jobs
