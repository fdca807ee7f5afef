#include "pg/hang_up.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/time.h>

#include <bitset>
#include <csignal>

#include "pg/server.hpp"

extern "C" {
#include "tcop/tcopprot.h"
}

namespace lu::pg {
namespace {

constexpr int max_descriptors = 1024;
std::bitset<max_descriptors> inherited_descriptors;
bool is_set_to_hang_up = false;

void hang_up(int signal);

// Without SA_RESTART, so that a call which waits for a pipe fails.
void hang_up_at(int signal) {
  struct sigaction action {};
  action.sa_handler = hang_up;
  sigaction(signal, &action, nullptr);
}

// Shutting a socket ends the call that waits for it, and tells its source. The wrapper may yet open another, so this
// repeats until the process has gone.
void hang_up(int signal) {
  const int saved_errno = errno;
  die(SIGTERM);
  for (int descriptor = 0; descriptor < max_descriptors; ++descriptor) {
    if (!inherited_descriptors[descriptor]) {
      shutdown(descriptor, SHUT_RDWR);
    }
  }
  if (signal == SIGALRM) {
    kill(-MyProcPid, SIGTERM);  // the programs that it has started, whose end an abort waits for
  }
  hang_up_at(SIGALRM);
  constexpr itimerval soon{.it_interval = {}, .it_value = {.tv_sec = 0, .tv_usec = 100'000}};
  setitimer(ITIMER_REAL, &soon, nullptr);
  errno = saved_errno;
}

}  // namespace

void hang_up_when_terminated() {
  for (int descriptor = 0; descriptor < max_descriptors; ++descriptor) {
    inherited_descriptors[descriptor] = fcntl(descriptor, F_GETFD) != -1;
  }
  hang_up_at(SIGTERM);
  is_set_to_hang_up = true;
}

bool hangs_up_when_terminated() { return is_set_to_hang_up; }

}  // namespace lu::pg
