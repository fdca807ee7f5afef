#include "jobs/pulse.hpp"

#include <csignal>

#include "jobs/process.hpp"

namespace lu::jobs {
namespace {

// Small enough for the server's spare shared memory, so the library needs no preloading.
constexpr size_t max_pulses = 128;

struct Pulses {
  slock_t mutex;
  uint64 tickets;
  uint64 changed_runs;
  std::array<Pulse, max_pulses> all;

  Pulse* find(int64 job) {
    const auto is_wanted = [&](const Pulse& pulse) { return pulse.job == job && pulse.database == MyDatabaseId; };
    auto* const found = std::ranges::find_if(all, is_wanted);
    return found == all.end() ? nullptr : found;
  }
};

Pulses& shared_pulses() {
  static Pulses* const pulses = pg::call([]() noexcept {
    bool is_known = false;
    LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
    auto* const made = static_cast<Pulses*>(ShmemInitStruct("lu_population pulses", sizeof(Pulses), &is_known));
    if (!is_known) {
      *made = {};
      SpinLockInit(&made->mutex);
    }
    LWLockRelease(AddinShmemInitLock);
    return made;
  });
  return *pulses;
}

class LockedPulses : NonCopyable {
 public:
  LockedPulses() { SpinLockAcquire(&pulses_.mutex); }
  ~LockedPulses() { SpinLockRelease(&pulses_.mutex); }

  Pulses* operator->() const { return &pulses_; }

 private:
  Pulses& pulses_ = shared_pulses();
};

Pulse* own_pulse = nullptr;

void leave_pulse(int /*code*/, Datum /*argument*/) {
  change_pulse([](Pulse& pulse) { pulse.pid = 0; });
}

}  // namespace

Pulse read_pulse(int64 job) {
  const LockedPulses pulses;
  const Pulse* const pulse = pulses->find(job);
  return pulse == nullptr ? Pulse{} : *pulse;
}

TimestampTz followed_as_of(Oid subject) {
  const LockedPulses pulses;
  TimestampTz latest = 0;
  for (const Pulse& pulse : pulses->all) {
    if (pulse.subject == subject && pulse.database == MyDatabaseId) {
      latest = std::max(latest, pulse.as_of);
    }
  }
  return latest;
}

// A job's first worker waits for its predecessor, so the job's own entry is free.
void claim_pulse(int64 job) {
  {
    const LockedPulses pulses;
    Pulse* pulse = pulses->find(job);
    if (pulse == nullptr) {
      pulse = std::ranges::min_element(pulses->all, {},
                                       [](const Pulse& other) { return std::pair(other.pid != 0, other.as_of); });
    }
    if (pulse->pid == 0) {
      *pulse = {.database = MyDatabaseId, .job = job, .pid = MyProcPid};
      own_pulse = pulse;
    }
  }
  if (own_pulse == nullptr) {
    throw Error(sqlstate::limit_exceeded, cat("a server can run at most ", max_pulses, " follows at a time"))
        .with_hint("End another, and then call lu.resume_job.");
  }
  pg::call(on_shmem_exit, leave_pulse, Datum{0});
}

void change_pulse(const std::function<void(Pulse&)>& change) {
  const LockedPulses pulses;
  change(*own_pulse);
}

uint64 take_ticket() { return ++LockedPulses()->tickets; }

bool present_ticket(int64 job, uint64 ticket) {
  int pid = 0;
  {
    const LockedPulses pulses;
    Pulse* const pulse = pulses->find(job);
    if (pulse == nullptr || pulse->asked >= ticket) {
      return pulse != nullptr && pulse->served >= ticket;
    }
    pulse->asked = ticket;
    pid = pulse->pid;
  }
  if (PGPROC* const worker = pg::call(BackendPidGetProc, pid)) {
    SetLatch(&worker->procLatch);
  }
  return false;
}

void note_changed_run() { ++LockedPulses()->changed_runs; }

uint64 changed_runs() { return LockedPulses()->changed_runs; }

void dismiss_worker(int64 job) {
  if (const int pid = read_pulse(job).pid; pid != 0) {
    kill(pid, SIGTERM);
    while (read_pulse(job).pid == pid) {
      rest(std::chrono::milliseconds(2));
    }
  }
}

}  // namespace lu::jobs
