#include "jobs/supervisor.hpp"

#include <csignal>
#include <list>

#include "catalog/definitions.hpp"
#include "jobs/locks.hpp"
#include "jobs/process.hpp"
#include "jobs/runs.hpp"
#include "pg/transaction.hpp"
#include "pool/worker_group.hpp"

extern "C" {
#include "commands/extension.h"
#include "storage/ipc.h"
#include "storage/procarray.h"
}

namespace lu::jobs {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr auto supervisor_poll = 25ms;
// A worker whose job has just ended leaves by itself, without a line in the log.
constexpr auto time_to_leave = 100ms;
// A job whose first worker dies so often, each time so soon, is left interrupted. This also covers a worker that
// dies before it can count its own start.
constexpr int max_early_deaths = 5;
constexpr auto early_death = 60s;

struct Member {
  BackgroundWorkerHandle* process = nullptr;
  bool leads = false;
  pid_t pid = 0;  // once it holds a slot that others can see
};

// The workers of one run.
struct Team {
  [[nodiscard]] int size() const { return static_cast<int>(members.size()); }
  [[nodiscard]] bool has_leader() const { return !members.empty() && members.front().leads; }

  Run run;
  std::vector<Member> members = {};
  std::optional<Clock::time_point> ended_at = {};
  bool is_ready = false;
  int early_deaths = 0;
  Clock::time_point led_since = {};
  Clock::time_point next_launch = {};
};

// Never destroyed, since the exit callback reads it.
std::list<Team>& teams() {
  static auto* const list = new std::list<Team>;
  return *list;
}

void terminate(const Team& team) noexcept {
  for (const Member& member : team.members) {
    TerminateBackgroundWorker(member.process);
  }
}

void terminate_all(int /*code*/, Datum /*argument*/) { std::ranges::for_each(teams(), terminate); }

// Without the extension, a table of that name could be anybody's.
std::vector<Run> wanted_runs() {
  return pg::call(get_extension_oid, "lu_population", true) == InvalidOid ? std::vector<Run>{} : all_runs();
}

void follow(const std::vector<Run>& runs) {
  const auto is_same = [](const Run& a, const Run& b) { return a.job == b.job && a.number == b.number; };
  for (Team& team : teams()) {
    if (!team.ended_at && std::ranges::none_of(runs, [&](const Run& run) { return is_same(run, team.run); })) {
      team.ended_at = Clock::now();
    }
  }
  for (const Run& run : runs) {
    if (std::ranges::none_of(teams(), [&](const Team& team) { return is_same(run, team.run); })) {
      teams().push_back({run});
    }
  }
}

void call_roll(Team& team) {
  std::erase_if(team.members, [&](Member& member) {
    pid_t pid = 0;
    const BgwHandleStatus status = pg::call(GetBackgroundWorkerPid, member.process, &pid);
    member.pid = status == BGWH_STARTED && pg::call(BackendPidGetProc, pid) != nullptr ? pid : 0;
    if (status != BGWH_STOPPED) {
      return false;
    }
    if (member.leads) {
      team.early_deaths = Clock::now() - team.led_since < early_death ? team.early_deaths + 1 : 0;
    }
    team.next_launch = Clock::now() + (member.leads ? plan::back_off(team.early_deaths) : 500ms);
    pfree(member.process);
    return true;
  });
  if (team.ended_at ? Clock::now() > *team.ended_at + time_to_leave : !team.has_leader()) {
    terminate(team);
  }
  if (team.ended_at || !team.has_leader()) {
    team.is_ready = false;
  } else if (!team.is_ready) {
    team.is_ready =
        std::ranges::count(holders(Signal::ready, team.run.job), team.members.front().pid, &Holder::pid) > 0;
  }
}

// The job's owner, or for one that cannot log in, the role that its starter logged in as.
Oid choose_login(const Run& run) {
  const std::optional<Job> job = find_job(run.job);
  if (!job) {
    return InvalidOid;
  }
  const catalog::AsExtensionOwner as_owner;
  const std::vector<pg::Row> roles =
      pg::query(R"(
      SELECT oid FROM pg_roles WHERE oid IN ($1, $2) AND rolcanlogin AND has_database_privilege(oid, $3, 'CONNECT')
      ORDER BY rolconnlimit = 0, oid = $1 DESC)",
                {pg::Value::of(job->owner), pg::Value::of(run.login), pg::Value::of(MyDatabaseId)});
  return roles.empty() ? InvalidOid : roles.front().front().oid();
}

void launch(Team& team) {
  const bool leads = team.members.empty();
  const Oid login = choose_login(team.run);
  if (login == InvalidOid || (leads && team.early_deaths >= max_early_deaths)) {
    pg::report(LOG, Error(sqlstate::success, cat("lu_population cannot run job ", team.run.job))
                        .with_detail(login == InvalidOid ? "Its tables have gone, or no role can log in for it."
                                                         : "Its workers keep dying."));
    end_run_unless_busy(team.run);
    team.next_launch = Clock::now() + 10s;
    return;
  }
  BackgroundWorker wanted =
      describe_process("lu_job_main", "lu_population job", cat("lu_population job ", team.run.job), false,
                       {MyDatabaseId, login, team.run.job, team.run.number, leads});
  const pg::UseMemory use(TopMemoryContext);
  Member member{.leads = leads};
  if (pg::call(RegisterDynamicBackgroundWorker, &wanted, &member.process)) {
    team.members.push_back(member);
    team.led_since = leads ? Clock::now() : team.led_since;
  }
}

void deal_slots() {
  std::vector<int> wanted;
  int held = 0;
  for (const Team& team : teams()) {
    if (std::ranges::count(team.members, 0, &Member::pid) > 0) {
      return;  // the free slots cannot be counted while one is changing hands
    }
    wanted.push_back(team.ended_at ? 0 : team.run.workers);
    held += team.size();
  }
  const int slots = plan::job_slots(held, pool::free_slots(), count_processes("lu_population worker"));
  const std::vector<int> shares = plan::share_slots(wanted, slots);
  auto share = shares.begin();
  for (Team& team : teams()) {
    for (int number = std::max(*share, 1); number < team.size(); ++number) {
      kill(team.members[number].pid, SIGUSR2);
    }
    const int allowed = team.is_ready ? *share : team.members.empty() ? std::min(*share, 1) : 0;
    for (int number = team.size(); number < allowed && held < slots && Clock::now() >= team.next_launch; ++number) {
      launch(team);
      ++held;
    }
    ++share;
  }
}

// A starter that found this supervisor alive holds the lock until its job can be seen.
bool try_to_retire() {
  const Lock starting(Signal::starting);
  if (!starting.try_take()) {
    return false;
  }
  bool is_idle = false;
  pg::transaction([&] { is_idle = wanted_runs().empty(); });
  if (is_idle) {
    Lock(Signal::supervisor).release();
  }
  starting.release();
  return is_idle;
}

}  // namespace

void supervise_database() {
  start_process();
  if (!Lock(Signal::supervisor).try_take()) {
    return;
  }
  pg::call(before_shmem_exit, terminate_all, Datum{0});
  for (;; rest(supervisor_poll)) {
    pg::transaction([] {
      follow(wanted_runs());
      std::ranges::for_each(teams(), call_roll);
      teams().remove_if([](const Team& team) { return team.ended_at && team.members.empty(); });
      deal_slots();
    });
    if (teams().empty() && try_to_retire()) {
      return;
    }
  }
}

}  // namespace lu::jobs
