#include "fetch/addresses.hpp"

#include <netdb.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <csignal>
#include <functional>

#include "core/table.hpp"
#include "core/text.hpp"
#include "pg/boundary.hpp"
#include "pg/scopes.hpp"

extern "C" {
#include "storage/latch.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"
}

namespace lu::fetch {
namespace {

using core::cat;

// What a child process tells of a name. It fits in one write to a pipe.
struct Answer {
  static constexpr size_t max_addresses = 32;
  int error = 0;
  size_t count = 0;
  std::array<std::array<char, INET6_ADDRSTRLEN + NAMEDATALEN>, max_addresses> addresses{};  // with room for a zone
};

Answer resolve(const std::string& name, int flags) {
  addrinfo hints{};
  hints.ai_flags = flags;
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  Answer answer;
  answer.error = getaddrinfo(name.c_str(), nullptr, &hints, &found);
  for (const addrinfo* next = found; next != nullptr && answer.count < Answer::max_addresses; next = next->ai_next) {
    auto& text = answer.addresses[answer.count++];
    getnameinfo(next->ai_addr, next->ai_addrlen, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST);
  }
  if (found != nullptr) {
    freeaddrinfo(found);
  }
  return answer;
}

// It is a copy of a server process, so it must run none of the server's signal or exit handlers. A FATAL error or a
// crash does not kill it, so it looks out for its parent.
[[noreturn]] void answer_and_exit(const std::string& name, int pipe) noexcept {
  struct sigaction watch {};
  watch.sa_flags = SA_RESTART;
  watch.sa_handler = [](int) {
    if (getppid() != MyProcPid) {
      _exit(0);
    }
  };
  sigaction(SIGALRM, &watch, nullptr);
  sigaddset(&watch.sa_mask, SIGALRM);
  sigprocmask(SIG_UNBLOCK, &watch.sa_mask, nullptr);
  constexpr timeval interval{.tv_sec = 0, .tv_usec = 200'000};
  const itimerval timer{.it_interval = interval, .it_value = interval};
  setitimer(ITIMER_REAL, &timer, nullptr);
  const Answer answer = resolve(name, 0);
  _exit(write(pipe, &answer, sizeof answer) < 0 ? 1 : 0);
}

// A lookup in a child process, which can be killed.
class Lookup {
 public:
  explicit Lookup(const std::string& name) {
    std::array<int, 2> ends{};
    if (pipe(ends.data()) != 0) {
      throw no_resources(errno);
    }
    const pg::BlockedSignals blocked;
    child_ = fork();
    if (child_ == 0) {
      answer_and_exit(name, ends[1]);
    }
    const int error = errno;
    close(ends[1]);
    pipe_ = ends[0];
    if (child_ < 0) {
      close(pipe_);
      throw no_resources(error);
    }
  }

  ~Lookup() {
    close(pipe_);
    kill(child_, SIGKILL);
    waitpid(child_, nullptr, 0);
  }

  Lookup(const Lookup&) = delete;
  Lookup& operator=(const Lookup&) = delete;

  [[nodiscard]] Answer await(int timeout_s) const {
    const TimestampTz deadline = GetCurrentTimestamp() + timeout_s * USECS_PER_SEC;
    const int events = WL_LATCH_SET | WL_EXIT_ON_PM_DEATH | WL_SOCKET_READABLE | (timeout_s > 0 ? WL_TIMEOUT : 0);
    int happened = 0;
    while ((happened & (WL_SOCKET_READABLE | WL_TIMEOUT)) == 0) {
      pg::check_for_interrupts();
      const long left_ms = std::min<long>(TimestampDifferenceMilliseconds(GetCurrentTimestamp(), deadline), INT_MAX);
      happened = pg::call(WaitLatchOrSocket, MyLatch, events, pipe_, left_ms, PG_WAIT_EXTENSION);
      ResetLatch(MyLatch);
    }
    Answer answer;
    const bool has_answered =
        (happened & WL_SOCKET_READABLE) != 0 && read(pipe_, &answer, sizeof answer) == sizeof answer;
    return has_answered ? answer : Answer{.error = EAI_AGAIN};
  }

 private:
  static core::Error no_resources(int error) {
    return {core::sqlstate::unable_to_connect, cat("could not start looking up a host name: ", strerror(error))};
  }

  pid_t child_ = 0;
  int pipe_ = -1;
};

// Not a socket's folder or abstract name, an address, or the default.
bool is_name(const std::string& host) {
  return !host.empty() && host.front() != '/' && host.front() != '@' && resolve(host, AI_NUMERICHOST).error != 0;
}

// As libpq splits them: an empty entry stays, and stands for the default.
core::Names entries(std::string_view list) {
  core::Names found(1);
  for (const char c : list) {
    if (c == ',') {
      found.emplace_back();
    } else {
      found.back() += c;
    }
  }
  return found;
}

}  // namespace

std::optional<Addresses> look_up_hosts(const Addresses& given, int timeout_s, std::string& failures) {
  const core::Names hosts = entries(given.host);
  const core::Names addresses = given.hostaddr.empty() ? core::Names(hosts.size()) : entries(given.hostaddr);
  const core::Names ports = entries(given.port);
  if (addresses.size() != hosts.size() || (ports.size() != 1 && ports.size() != hosts.size())) {
    return given;  // either there is no name, or libpq says what is wrong
  }
  std::vector<Addresses> found;
  size_t unknown = 0;
  for (size_t i = 0; i < hosts.size(); ++i) {
    const std::string& port = ports[i % ports.size()];
    if (!addresses[i].empty() || !is_name(hosts[i])) {
      found.push_back({hosts[i], addresses[i], port});
      continue;
    }
    const Answer answer = Lookup(hosts[i]).await(timeout_s);
    for (size_t n = 0; n < answer.count; ++n) {
      found.push_back({hosts[i], answer.addresses[n].data(), port});
    }
    if (answer.count == 0) {
      ++unknown;
      found.push_back({hosts[i], hosts[i], port});  // which is no address, so libpq goes on to the next
      failures += cat("Could not look up ", core::in_quotes(hosts[i]), ": ", gai_strerror(answer.error), ".\n");
    }
  }
  if (found.size() == unknown) {
    return std::nullopt;
  }
  const auto list = [&](std::string Addresses::*field) { return core::join(found, ",", std::mem_fn(field)); };
  return Addresses{list(&Addresses::host), list(&Addresses::hostaddr), list(&Addresses::port)};
}

}  // namespace lu::fetch
