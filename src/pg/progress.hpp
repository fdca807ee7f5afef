// How far the running call is: for lu.progress in other sessions, and as a notice in its own.
#pragma once

#include "pg/scopes.hpp"

namespace lu::pg::progress {

enum class Command : std::uint8_t { sync, remove, load, job, clone, unload };
enum class Phase : std::uint8_t {
  preparing,
  fetching,
  comparing,
  writing,
  copying,
  indexing,
  checking_keys,
  running,
  dumping,
  creating,
  finishing,
  refreshing
};

std::string_view name_of(Command command);
std::string_view name_of(Phase phase);

struct Report {
  Command command = Command::sync;
  Oid subject = InvalidOid;  // a unit's instance table, or the server of a load, a clone or an unload
  Phase phase = Phase::preparing;
  Oid table = InvalidOid;
  int64 done = 0;
  int64 expected = 0;  // zero if it is not known
};

namespace detail {
struct State {
  Report report;
  const std::string* title = nullptr;  // null outside a Call
  bool prints = false;
  std::chrono::steady_clock::time_point counting_since;
  std::chrono::steady_clock::time_point next_line;
  int64 counting_from = 0;
};
inline State current;
}  // namespace detail

// While it lives, the functions below speak of it; without one they do nothing. A call within a call takes its place
// for a while. `title` names the subject in a notice, and must outlive it.
class Call : NonCopyable {
 public:
  Call(Command command, Oid subject, const std::string& title);
  ~Call();

 private:
  detail::State outer_;
};

// Starts a phase that counts its own rows.
void begin(Phase phase, int64 expected = 0);
// Goes on to another phase, and keeps the counts.
void enter(Phase phase, Oid table = InvalidOid);
// Publishes the counts, and sends a notice if one is due.
void update();

// Gives the counts of work that goes on elsewhere, and may have begun earlier.
void observe(int64 done, int64 expected);

inline void count_row(Oid table) {
  constexpr int64 rows_per_update = 256;
  Report& report = detail::current.report;
  if (++report.done % rows_per_update == 0 || report.table != table) {
    report.table = table;
    update();
  }
}

inline void count_rows(int64 rows, Oid table) {
  detail::current.report.done += rows;
  enter(Phase::copying, table);
}

// Call it before a sleep. Returns `timeout_ms`, where negative means none, shortened to end when a notice is due.
long before_sleep(long timeout_ms);

// The server wipes a backend's report when a command such as ANALYZE starts its own. This has it start none.
struct Undisturbed : LocalFlag {
  Undisturbed();
};

struct Running {
  int pid = 0;
  int64 statement_start = 0;
  Report report;
};

// The calls in this database whose pg_stat_activity row the current role may read.
std::vector<Running> running_calls();

}  // namespace lu::pg::progress
