#include "pg/hang_up.hpp"

#include <array>
#include <csignal>
#include <ctime>
#include <system_error>

#include "pg/boundary.hpp"
#include "pg/compat.hpp"
#include "pg/decoys.hpp"
#include "pg/programs.hpp"

extern "C" {
#include "storage/ipc.h"
#include "utils/timeout.h"
}

namespace lu::pg {
namespace {

// No timer runs before a cancel, because each signal restarts a library's own timeout, or fails its call.
constexpr int tick_signal = SIGVTALRM;  // which the server does not use
constexpr long grace_ms = 250;
constexpr long tick_ms = 10;
constexpr int ticks_before_kill = 10;

volatile sig_atomic_t watches = 0;
volatile sig_atomic_t is_end_watched = 0;
volatile sig_atomic_t is_cancelled = 0;  // until the watch ends: the server forgets a cancel before it rolls back
volatile sig_atomic_t is_ending = 0;
volatile sig_atomic_t has_started = 0;
volatile sig_atomic_t ticks = 0;  // since the grace
std::array<struct sigaction, NSIG> server_actions;

#ifdef __linux__
timer_t tick_timer;

void create_timer() {
  sigevent event{};
  event.sigev_notify = SIGEV_SIGNAL;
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
  if (ticks == 0 || ticks >= ticks_before_kill) {
    signal_new_programs(ticks == 0 ? SIGTERM : SIGKILL);
  }
  ticks = ticks + 1;
  SetLatch(MyLatch);  // a wait on the latch goes on watching the real socket
  handle_ticks(0);    // the next one fails a call that waits for a pipe
  set_timer(tick_ms);
  errno = saved_errno;
}

void start_if_stopping() {
  if (has_started == 0 && (is_cancelled != 0 || (is_ending != 0 && (watches > 0 || is_end_watched != 0)))) {
    has_started = 1;
    ticks = 0;
    handle_ticks(SA_RESTART);  // so that the call goes on, to its decoy
    set_timer(grace_ms);
  }
}

// Gives the other libraries their sockets back before they are called, and a new grace.
void start_over() {
  if (has_started == 0) {
    return;
  }
  sigset_t all;
  sigset_t usual;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, &usual);
  has_started = 0;
  set_timer(0);
  remove_decoys();
  start_if_stopping();
  sigprocmask(SIG_SETMASK, &usual, nullptr);
}

void pass_on_and_watch(int signal, siginfo_t* info, void* context) {
  const int saved_errno = errno;
  const struct sigaction& server = server_actions[signal];
  (server.sa_flags & SA_SIGINFO) != 0 ? server.sa_sigaction(signal, info, context) : server.sa_handler(signal);
  // A lock timeout looks like a cancel, but a function may well catch it and go on.
  if (watches > 0 && QueryCancelPending != 0 && !get_timeout_indicator(LOCK_TIMEOUT, false)) {
    is_cancelled = 1;
  }
  if (ProcDiePending != 0 || compat::has_transaction_timed_out() || proc_exit_inprogress) {
    is_ending = 1;
  }
  start_if_stopping();
  errno = saved_errno;
}

// For good: another library may by now pass its own signals on to ours.
void intercept_signals() {
  static bool is_done = false;
  if (is_done) {
    return;
  }
  create_timer();
  for (const int signal : {SIGINT, SIGTERM, SIGALRM}) {
    sigaction(signal, nullptr, &server_actions[signal]);
    struct sigaction action = server_actions[signal];
    if (action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN) {
      action.sa_sigaction = pass_on_and_watch;
      action.sa_flags |= SA_SIGINFO;
      sigaddset(&action.sa_mask, tick_signal);
      sigaction(signal, &action, nullptr);
    }
  }
  is_done = true;
}

struct Watch {
  Watch() {
    intercept_signals();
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
    start_over();
  }
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;
};

}  // namespace

void with_hang_up(const std::function<void()>& body) {
  const Watch watch;
  check_for_interrupts();
  try {
    body();
  } catch (const PendingError&) {
    throw;
  } catch (...) {
    check_for_interrupts();
    throw;
  }
  check_for_interrupts();
}

void subtransaction_with_hang_up(const std::function<void()>& body) {
  with_hang_up([&] {
    subtransaction([&] {
      try {
        body();
        check_for_interrupts();
        if (is_cancelled != 0) {  // a wrapper may have taken a failed call for the end of its rows
          throw core::Error(core::sqlstate::query_canceled,
                            "canceling statement, although a function caught the cancel");
        }
      } catch (...) {
        start_over();
        throw;
      }
      return Outcome::keep;
    });
  });
}

void hang_up_when_terminated() {
  intercept_signals();
  is_end_watched = 1;
}

}  // namespace lu::pg
