#include "pg/workers.hpp"

#include "pg/boundary.hpp"

namespace lu::pg {

// The server does not tell how many slots are free, but it does tell which processes hold one.
int free_slots() {
  return call([]() noexcept {
    int slots = max_worker_processes;
    for (const PGPROC& process : std::span(ProcGlobal->allProcs, ProcGlobal->allProcCount)) {
      const int pid = process.pid;
      if (process.procgloballist == &ProcGlobal->bgworkerFreeProcs && pid != 0 &&
          GetBackgroundWorkerTypeByPid(pid) != nullptr) {
        --slots;
      }
    }
    return slots;
  });
}

void do_idle_duties() {
  call([]() noexcept {
    if (ConfigReloadPending != 0) {
      ConfigReloadPending = 0;
      ProcessConfigFile(PGC_SIGHUP);
    }
    if (catchupInterruptPending != 0) {
      ProcessCatchupInterrupt();
    }
  });
}

}  // namespace lu::pg
