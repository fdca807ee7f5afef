#include "pg/hang_up.hpp"

#include <unistd.h>

#include <array>
#include <csignal>
#include <ctime>
#include <system_error>

#include "pg/boundary.hpp"
#include "pg/compat.hpp"
#include "pg/decoys.hpp"
#include "pg/programs.hpp"
#include "pg/scopes.hpp"

extern "C" {
#include "access/xact.h"
#include "storage/ipc.h"
#include "utils/timeout.h"
}

namespace lu::pg {
namespace {

// No timer runs before a cancel, because each signal restarts a library's own timeout, or fails its call.
constexpr int tick_signal = SIGVTALRM;  // which the server does not use
constexpr long grace_ms = 250;
constexpr long rollback_grace_ms = 500;  // it takes a healthy source several round trips
constexpr long tick_ms = 10;
constexpr int ticks_before_kill = 10;

bool is_set_up = false;
std::array<void (*)(int), NSIG> server_handlers;
volatile sig_atomic_t watches = 0;
volatile sig_atomic_t is_end_watched = 0;
volatile sig_atomic_t is_cancelled = 0;  // until the watch ends: the server forgets a cancel before it rolls back
volatile sig_atomic_t is_ending = 0;
volatile sig_atomic_t has_started = 0;
volatile sig_atomic_t ticks = 0;
volatile TimestampTz cancelled_statement = 0;  // its start. A source's error can have a cancel's SQLSTATE too.

#ifdef __linux__
#ifndef sigev_notify_thread_id
#define sigev_notify_thread_id _sigev_un._tid  // NOLINT(readability-identifier-naming): older glibc lacks the name
#endif
timer_t tick_timer;

void create_timer() {
  sigevent event{};
  event.sigev_notify = SIGEV_THREAD_ID;  // a library may have started other threads
  event.sigev_notify_thread_id = getpid();
  event.sigev_signo = tick_signal;
  if (timer_create(CLOCK_MONOTONIC, &event, &tick_timer) != 0) {
    throw std::system_error(errno, std::generic_category(), "could not create a timer");
  }
}

// Zero stops it.
void set_timer(long ms) {
  const itimerspec once{.it_interval = {}, .it_value = {.tv_sec = 0, .tv_nsec = ms * 1'000'000}};
  timer_settime(tick_timer, 0, &once, nullptr);
}
#else  // decoys and the list of programs rely on Linux
void create_timer() {}
void set_timer(long /*ms*/) {}
#endif

void tick(int signal);

void handle_ticks(int flags) {
  struct sigaction action {};
  action.sa_handler = tick;
  action.sa_flags = flags;
  sigfillset(&action.sa_mask);
  sigaction(tick_signal, &action, nullptr);
}

// It repeats, because a library may try another socket.
void tick(int /*signal*/) {
  if (has_started == 0) {  // it was on its way when the timer was stopped
    return;
  }
  const int saved_errno = errno;
  remove_decoys();
  place_decoys();
  if (ticks >= ticks_before_kill) {
    signal_new_programs(SIGKILL);
  } else if (ticks == 0) {
    // A worker's whole group, since orphans are in it too. The server signals that of a backend.
    is_ending != 0 && is_end_watched != 0 ? void(kill(-MyProcPid, SIGTERM)) : signal_new_programs(SIGTERM);
  }
  ticks = ticks + 1;
  SetLatch(MyLatch);  // a wait on the latch goes on watching the real socket
  handle_ticks(0);    // the next one fails a call that waits for a pipe
  set_timer(tick_ms);
  errno = saved_errno;
}

void start_if_stopping(long delay_ms) {
  if (has_started == 0 && (is_cancelled != 0 || (is_ending != 0 && (watches > 0 || is_end_watched != 0)))) {
    has_started = 1;
    handle_ticks(SA_RESTART);  // so that the call goes on, to its decoy
    set_timer(delay_ms);
  }
}

// Gives the other libraries their sockets back before they are called.
void start_over() {
  const BlockedSignals blocked;
  has_started = 0;
  set_timer(0);
  remove_decoys();
  ticks = ticks > 0 && watches > 0 ? ticks_before_kill : 0;  // the grace is time enough for programs that were told
  start_if_stopping(rollback_grace_ms);
}

void pass_on_and_watch(int signal) {
  const int saved_errno = errno;
  server_handlers[signal](signal);
  // A lock timeout looks like a cancel, but a function may well catch it and go on.
  if (QueryCancelPending != 0 && !get_timeout_indicator(LOCK_TIMEOUT, false)) {
    cancelled_statement = GetCurrentStatementStartTimestamp();
    is_cancelled = static_cast<int>(watches > 0);
  }
  if (ProcDiePending != 0 || compat::has_transaction_timed_out() || proc_exit_inprogress) {
    is_ending = 1;
  }
  start_if_stopping(grace_ms);
  errno = saved_errno;
}

// For good: another library may come to pass its own signals on to ours.
void set_up() {
  if (is_set_up) {
    return;
  }
  create_timer();
  const BlockedSignals blocked;
  for (const int signal : {SIGINT, SIGTERM, SIGALRM}) {
    struct sigaction old {};
    sigaction(signal, nullptr, &old);
    if ((old.sa_flags & SA_SIGINFO) == 0 && old.sa_handler != SIG_DFL && old.sa_handler != SIG_IGN) {
      server_handlers[signal] = compat::replace_signal_handler(signal, pass_on_and_watch);
    }
  }
  is_set_up = true;
}

struct Watch {
  Watch() {
    if (watches == 0) {
      note_old_programs();
    }
    watches = watches + 1;
  }
  ~Watch() {
    watches = watches - 1;
    if (watches == 0) {
      is_cancelled = 0;
    }
    if (has_started != 0) {
      start_over();
    }
  }
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;
};

void raise_any_cancel() {
  check_for_interrupts();
  if (is_cancelled != 0) {
    throw core::Error(core::sqlstate::query_canceled, "canceling statement, although a function caught the cancel");
  }
}

}  // namespace

void with_hang_up(const std::function<void()>& body) {
  set_up();
  const Watch watch;
  check_for_interrupts();
  try {
    body();
  } catch (const PendingError&) {
    throw;
  } catch (const CaughtError& error) {
    if (error.data->sqlerrcode != ERRCODE_QUERY_CANCELED) {
      raise_any_cancel();
    }
    throw;
  } catch (...) {
    raise_any_cancel();
    throw;
  }
  check_for_interrupts();
}

void subtransaction_with_hang_up(const std::function<void()>& body) {
  with_hang_up([&] {
    subtransaction([&] {
      body();
      raise_any_cancel();  // a wrapper may have taken a failed call for the end of its rows
      return Outcome::keep;
    });
  });
}

void roll_back_with_hang_up(bool is_for_cancel, const std::function<void()>& roll_back) {
  if (!is_set_up) {
    return roll_back();
  }
  const Watch watch;
  if ((is_for_cancel || QueryCancelPending != 0) && cancelled_statement == GetCurrentStatementStartTimestamp()) {
    is_cancelled = 1;
  }
  start_over();
  roll_back();
}

void hang_up_when_terminated() {
  set_up();
  is_end_watched = 1;
}

}  // namespace lu::pg
