// A report lives in the last three of the backend's progress counters, so it needs no shared memory of ours. No command
// of the server uses these three, and we never name a command there. So no pg_stat_progress view shows our calls, and a
// COPY around one, or an index build within one, reports as usual.
#include "pg/progress.hpp"

#include <bit>

#include "core/progress_line.hpp"
#include "pg/compat.hpp"
#include "pg/settings.hpp"

namespace lu::pg::progress {
namespace {

using Clock = std::chrono::steady_clock;
using detail::current;

constexpr uint64 our_mark = 0x6C75;
constexpr int64 max_rows = (int64{1} << 48) - 1;

struct Packed {
  Oid subject;
  Oid table;
  uint64 done : 48;
  uint64 mark : 16;
  uint64 expected : 48;
  uint64 command : 8;
  uint64 phase : 8;
};
using Counters = std::array<int64, 3>;
constexpr std::array slots = {PGSTAT_NUM_PROGRESS_PARAM - 3, PGSTAT_NUM_PROGRESS_PARAM - 2,
                              PGSTAT_NUM_PROGRESS_PARAM - 1};

void store(const Counters& counters) noexcept {
  pgstat_progress_update_multi_param(slots.size(), slots.data(), counters.data());
}

// An estimate that has been passed says nothing any more.
int64 still_expected(const Report& report) { return report.done <= report.expected ? report.expected : 0; }

void publish() noexcept {
  const Report& report = current.report;
  const Packed packed{.subject = report.subject,
                      .table = report.table,
                      .done = static_cast<uint64>(report.done),
                      .mark = our_mark,
                      .expected = static_cast<uint64>(std::min(still_expected(report), max_rows)),
                      .command = static_cast<uint64>(report.command),
                      .phase = static_cast<uint64>(report.phase)};
  store(current.title == nullptr ? Counters{} : std::bit_cast<Counters>(packed));
}

// FATAL runs no destructor, and the next backend in this place inherits the counters.
void clear_on_exit() {
  static bool is_registered = false;
  if (!is_registered) {
    call(
        before_shmem_exit, +[](int, Datum) { store({}); }, Datum{0});
    is_registered = true;
  }
}

bool wants_lines() {
  return settings::show_progress == settings::ShowProgress::in_psql
             ? application_name != nullptr && std::string_view(application_name) == "psql"
             : settings::show_progress == settings::ShowProgress::always;
}

Clock::time_point after_interval(Clock::time_point now) {
  return now + std::chrono::milliseconds(settings::progress_interval_ms);
}

void print_line(Clock::time_point now) {
  const Report& report = current.report;
  char* const table = report.table == InvalidOid ? nullptr : call(get_rel_name, report.table);
  const double per_second = static_cast<double>(report.done - current.counting_from) /
                            std::chrono::duration<double>(now - current.counting_since).count();
  const std::string line = cat(name_of(report.command), " ", *current.title, ": ", name_of(report.phase),
                               table == nullptr ? "" : cat(" ", table),
                               progress_line(report.done, still_expected(report), per_second,
                                             report.command == Command::job ? "items" : "rows"));
  pg::report(NOTICE, {sqlstate::success, line});
}

}  // namespace

std::string_view name_of(Command command) {
  static constexpr std::array names = {"sync", "delete", "load", "job", "clone", "unload"};
  return names.at(static_cast<size_t>(command));
}

std::string_view name_of(Phase phase) {
  static constexpr std::array names = {"preparing",     "fetching", "comparing", "writing",  "copying",   "indexing",
                                       "checking keys", "running",  "dumping",   "creating", "finishing", "refreshing"};
  return names.at(static_cast<size_t>(phase));
}

Call::Call(Command command, Oid subject, const std::string& title) : outer_(current) {
  clear_on_exit();
  if (command == Command::load && outer_.title != nullptr && outer_.report.command == Command::clone) {
    command = Command::clone;  // its load is some of its phases
  }
  const Clock::time_point now = Clock::now();
  current = {{.command = command, .subject = subject}, &title, wants_lines(), now, after_interval(now)};
  publish();
}

Call::~Call() {
  current = outer_;
  publish();
}

void begin(Phase phase, int64 expected) {
  current.report.done = 0;
  current.report.expected = expected;
  if (current.prints) {
    current.counting_since = Clock::now();
  }
  enter(phase);
}

void enter(Phase phase, Oid table) {
  current.report.phase = phase;
  current.report.table = table;
  update();
}

void observe(int64 done, int64 expected) {
  if (current.report.phase != Phase::running) {
    current.counting_from = done;
  }
  current.report.done = done;
  current.report.expected = expected;
  enter(Phase::running);
}

void update() {
  if (current.title == nullptr) {
    return;
  }
  publish();
  if (!current.prints) {
    return;
  }
  if (const Clock::time_point now = Clock::now(); now >= current.next_line) {
    current.next_line = after_interval(now);
    print_line(now);
  }
}

long before_sleep(long timeout_ms) {
  update();
  if (!current.prints) {
    return timeout_ms;
  }
  const long due_ms =
      std::max<long>(std::chrono::ceil<std::chrono::milliseconds>(current.next_line - Clock::now()).count(), 1);
  return timeout_ms < 0 ? due_ms : std::min(timeout_ms, due_ms);
}

Undisturbed::Undisturbed() : LocalFlag(pgstat_track_activities, false) {}

std::vector<Running> running_calls() {
  const bool sees_all = call(has_privs_of_role, GetUserId(), Oid{ROLE_PG_READ_ALL_STATS});
  const int backends = call([]() noexcept { return pgstat_fetch_stat_numbackends(); });
  std::vector<Running> calls;
  for (int number = 1; number <= backends; ++number) {
    const PgBackendStatus& backend = call(compat::backend_status, number)->backendStatus;
    Counters counters{};
    std::ranges::transform(slots, counters.begin(), [&](int slot) { return backend.st_progress_param[slot]; });
    const auto packed = std::bit_cast<Packed>(counters);
    if (packed.mark == our_mark && backend.st_databaseid == MyDatabaseId &&
        (sees_all || call(has_privs_of_role, GetUserId(), backend.st_userid))) {
      calls.push_back({backend.st_procpid,
                       backend.st_activity_start_timestamp,
                       {static_cast<Command>(packed.command), packed.subject, static_cast<Phase>(packed.phase),
                        packed.table, static_cast<int64>(packed.done), static_cast<int64>(packed.expected)}});
    }
  }
  return calls;
}

}  // namespace lu::pg::progress
