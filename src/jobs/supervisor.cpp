// Decides which workers the runs of a database have. The supervisor shares the worker slots among them, replaces a
// worker that dies, and ends those of a run that has ended. It runs no user's SQL.
//
// A run's first worker is its leader. The others start once the leader has prepared the job, and are ended with it.
#include <csignal>
#include <list>

#include "catalog/extension_schema.hpp"
#include "jobs/locks.hpp"
#include "jobs/process.hpp"
#include "jobs/pulse.hpp"
#include "jobs/runs.hpp"
#include "pg/transaction.hpp"
#include "pg/workers.hpp"

namespace lu::jobs {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr auto supervisor_poll = 25ms;
constexpr auto settled_poll = 1s;
// A worker whose job has just ended leaves by itself, without a line in the log.
constexpr auto time_to_leave = 100ms;
// A job whose first worker dies so often, each time so soon, is left interrupted. This also covers a worker that
// dies before it can count its own start.
constexpr int max_early_deaths = 5;
constexpr auto early_death = 60s;

struct Worker {
  BackgroundWorkerHandle* process = nullptr;
  bool leads = false;
  pid_t pid = 0;  // once it holds a slot that others can see
};

// The workers of one run.
struct WorkerGroup {
  [[nodiscard]] int size() const { return static_cast<int>(workers.size()); }
  [[nodiscard]] bool has_leader() const { return !workers.empty() && workers.front().leads; }

  Run run;
  std::vector<Worker> workers = {};
  std::optional<Clock::time_point> ended_at = {};
  bool is_ready = false;
  int early_deaths = 0;
  pid_t leader = 0;  // the last one that was seen
  Clock::time_point led_since = {};
  Clock::time_point next_launch = {};
};

// Never destroyed, since the exit callback reads it.
std::list<WorkerGroup>& groups() {
  static auto* const list = new std::list<WorkerGroup>;
  return *list;
}

void terminate(const WorkerGroup& group) noexcept {
  for (const Worker& worker : group.workers) {
    TerminateBackgroundWorker(worker.process);
  }
}

void terminate_all(int /*code*/, Datum /*argument*/) { std::ranges::for_each(groups(), terminate); }

// Without the extension, a table of that name could be anybody's.
std::vector<Run> wanted_runs() { return catalog::has_current_schema() ? all_runs() : std::vector<Run>{}; }

void match_groups(const std::vector<Run>& runs) {
  const auto is_same = [](const Run& a, const Run& b) { return a.job == b.job && a.number == b.number; };
  for (WorkerGroup& group : groups()) {
    if (!group.ended_at && std::ranges::none_of(runs, [&](const Run& run) { return is_same(run, group.run); })) {
      group.ended_at = Clock::now();
      announce_ended_run();
    }
  }
  for (const Run& run : runs) {
    if (std::ranges::none_of(groups(), [&](const WorkerGroup& group) { return is_same(run, group.run); })) {
      groups().push_back({run});
    }
  }
}

void check_workers(WorkerGroup& group) {
  std::erase_if(group.workers, [&](Worker& worker) {
    pid_t pid = 0;
    const BgwHandleStatus status = pg::call(GetBackgroundWorkerPid, worker.process, &pid);
    worker.pid = status == BGWH_STARTED && pg::call(BackendPidGetProc, pid) != nullptr ? pid : 0;
    if (status != BGWH_STOPPED) {
      group.leader = worker.leads && worker.pid != 0 ? worker.pid : group.leader;
      return false;
    }
    if (worker.leads) {
      const bool has_advanced = group.leader != 0 && read_pulse(group.run.job).advanced_by == group.leader;
      group.early_deaths = Clock::now() - group.led_since < early_death && !has_advanced ? group.early_deaths + 1 : 0;
      group.leader = 0;
    }
    group.next_launch = Clock::now() + (worker.leads ? plan::back_off(group.early_deaths) : 500ms);
    pfree(worker.process);
    return true;
  });
  if (group.ended_at ? Clock::now() > *group.ended_at + time_to_leave : !group.has_leader()) {
    terminate(group);
  }
  if (group.ended_at || !group.has_leader()) {
    group.is_ready = false;
  } else if (!group.is_ready) {
    group.is_ready = Lock(LockKind::ready, group.run.job, group.workers.front().pid).requests() > 0;
  }
}

// The job's owner, or for one that cannot log in, the role that its starter logged in as.
Oid choose_login(const Run& run) {
  const std::optional<Job> job = find_job(run.job);
  if (!job) {
    return InvalidOid;
  }
  const std::vector<pg::Row> roles =
      query_extension(R"(
      SELECT oid FROM pg_roles WHERE oid IN ($1, $2) AND rolcanlogin AND has_database_privilege(oid, $3, 'CONNECT')
      ORDER BY rolconnlimit = 0, oid = $1 DESC)",
                      {pg::Value::of(job->owner), pg::Value::of(run.login), pg::Value::of(MyDatabaseId)});
  return roles.empty() ? InvalidOid : roles.front().front().oid();
}

void launch(WorkerGroup& group) {
  const bool leads = group.workers.empty();
  Assert(!group.ended_at && (leads || group.is_ready));
  const Oid login = choose_login(group.run);
  if (login == InvalidOid || (leads && group.early_deaths >= max_early_deaths)) {
    pg::report(LOG, Error(sqlstate::success, cat("lu_population cannot run job ", group.run.job))
                        .with_detail(login == InvalidOid ? "Its tables have gone, or no role can log in for it."
                                                         : "Its workers keep dying."));
    end_run_unless_busy(group.run);
    group.next_launch = Clock::now() + 10s;
    return;
  }
  BackgroundWorker wanted =
      describe_process("lu_job_main", "lu_population job", cat("lu_population job ", group.run.job), false,
                       {MyDatabaseId, login, group.run.job, group.run.number, leads});
  const pg::UseMemory use(TopMemoryContext);
  Worker worker{.leads = leads};
  if (pg::call(RegisterDynamicBackgroundWorker, &wanted, &worker.process)) {
    group.workers.push_back(worker);
    group.led_since = leads ? Clock::now() : group.led_since;
  }
}

void assign_slots() {
  std::vector<int> wanted;
  int held = 0;
  for (const WorkerGroup& group : groups()) {
    if (std::ranges::count(group.workers, 0, &Worker::pid) > 0) {
      return;  // the free slots cannot be counted while one is changing hands
    }
    wanted.push_back(group.ended_at ? 0 : group.run.workers);
    held += group.size();
  }
  const int slots = plan::job_slots(held, pg::free_slots(), count_processes("lu_population worker"));
  const std::vector<int> shares = plan::share_slots(wanted, slots);
  auto share = shares.begin();
  for (WorkerGroup& group : groups()) {
    for (int number = std::max(*share, 1); number < group.size(); ++number) {
      kill(group.workers[number].pid, SIGUSR2);
    }
    const int allowed = group.is_ready ? *share : group.workers.empty() ? std::min(*share, 1) : 0;
    for (int number = group.size(); number < allowed && held < slots && Clock::now() >= group.next_launch; ++number) {
      launch(group);
      ++held;
    }
    ++share;
  }
}

// A starter that found this supervisor alive holds the lock until its job can be seen.
bool try_to_exit() {
  const Lock starting(LockKind::starting);
  if (!starting.try_take()) {
    return false;
  }
  bool is_idle = false;
  pg::transaction([&] { is_idle = wanted_runs().empty(); });
  if (is_idle) {
    Lock(LockKind::supervisor).release();
  }
  starting.release();
  return is_idle;
}

// Jobs without an end may idle for months, and so should their supervisor.
class Pace {
 public:
  bool is_time_to_look() {
    const Clock::time_point now = Clock::now();
    const uint64 changes = changed_runs();
    const bool is_settled = !groups().empty() && std::ranges::all_of(groups(), [](const WorkerGroup& group) {
      return !group.ended_at && group.leader != 0 && read_pulse(group.run.job).pid == group.leader;
    });
    if (std::exchange(changes_, changes) != changes || !is_settled || Lock(LockKind::starting).requests() > 0) {
      unsettled_at_ = now;
    }
    if (now > unsettled_at_ + settled_poll && now < looked_at_ + settled_poll) {
      return false;
    }
    looked_at_ = now;
    return true;
  }

 private:
  uint64 changes_ = 0;
  Clock::time_point unsettled_at_;
  Clock::time_point looked_at_;
};

}  // namespace

void supervise_database() {
  start_process();
  if (!Lock(LockKind::supervisor).try_take()) {
    return;
  }
  pg::call(before_shmem_exit, terminate_all, Datum{0});
  for (Pace pace;; rest(supervisor_poll)) {
    if (!pace.is_time_to_look()) {
      continue;
    }
    pg::transaction([] {
      match_groups(wanted_runs());
      std::ranges::for_each(groups(), check_workers);
      groups().remove_if([](const WorkerGroup& group) { return group.ended_at && group.workers.empty(); });
      assign_slots();
    });
    if (groups().empty() && try_to_exit()) {
      return;
    }
  }
}

}  // namespace lu::jobs
