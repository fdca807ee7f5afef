#include "pg/decoys.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <span>
#include <utility>

#include "pg/server.hpp"

extern "C" {
#include "storage/fd.h"
}

namespace lu::pg {
namespace {

constexpr int max_sockets = 1024;

struct Swap {
  int descriptor = -1;
  int flags = 0;
  int real = -1;  // keeps the socket open meanwhile
  ino_t decoy = 0;
};

std::array<Swap, max_sockets> swaps;
size_t swap_count = 0;

// Zero for anything else.
ino_t socket_at(int descriptor) {
  struct stat status {};
  return fstat(descriptor, &status) == 0 && S_ISSOCK(status.st_mode) ? status.st_ino : 0;
}

// Its peer has closed with a byte unread, so it has an error pending, which the first read takes.
int broken_socket() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) != 0) {
    return -1;
  }
  send(ends[0], "", 1, 0);
  close(ends[1]);
  return ends[0];
}

bool is_unread(int decoy) {
  pollfd state{.fd = decoy, .events = 0, .revents = 0};
  return poll(&state, 1, 0) == 1 && (state.revents & POLLERR) != 0;
}

void place(Swap& swap) {
  swap.flags = fcntl(swap.descriptor, F_GETFD);
  swap.real = fcntl(swap.descriptor, F_DUPFD_CLOEXEC, 0);
  const int decoy = swap.real < 0 ? -1 : broken_socket();
  if (decoy < 0) {  // no descriptor is left
    shutdown(swap.descriptor, SHUT_RDWR);
    return;
  }
  swap.decoy = socket_at(decoy);
  dup2(decoy, swap.descriptor);
  close(decoy);
}

void put_back(const Swap& swap) {
  const bool is_open = swap.decoy != 0 && socket_at(swap.descriptor) == swap.decoy;
  if (!is_open || !is_unread(swap.descriptor)) {
    shutdown(swap.real, SHUT_RDWR);
  }
  if (is_open) {
    dup2(swap.real, swap.descriptor);
    fcntl(swap.descriptor, F_SETFD, swap.flags);
  }
  close(swap.real);
}

}  // namespace

void place_decoys() {
  // The first member of a Port, whose header needs Kerberos's, which the server's packages do not bring.
  const int client = MyProcPort == nullptr ? -1 : *reinterpret_cast<const pgsocket*>(MyProcPort);
  const int end = max_files_per_process + max_sockets;  // the server does not count a library's descriptors
  for (int descriptor = STDERR_FILENO + 1; descriptor < end && swap_count < swaps.size(); ++descriptor) {
    if (descriptor != client && socket_at(descriptor) != 0) {
      swaps[swap_count++] = {.descriptor = descriptor};
    }
  }
  for (Swap& swap : std::span(swaps).first(swap_count)) {
    place(swap);
  }
}

void remove_decoys() {
  for (const Swap& swap : std::span(swaps).first(std::exchange(swap_count, 0))) {
    put_back(swap);
  }
}

}  // namespace lu::pg
