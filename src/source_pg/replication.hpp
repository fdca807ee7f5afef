// A session of PostgreSQL's logical replication protocol, whose every wait a cancel ends.
#pragma once

#include "source_pg/pipeline.hpp"

namespace lu::source_pg {

// After any exception it is of no further use.
class ReplicationSession : NonCopyable {
 public:
  explicit ReplicationSession(const Server& server);

  // Runs SQL or a replication command. After START_REPLICATION, only the calls below are allowed.
  Result run(const std::string& command);
  // Runs COPY ... TO STDOUT, and passes on each of its messages.
  void copy(const std::string& command, const std::function<void(std::span<const char>)>& visit);

  // The next message, which is valid until the next call, or an empty one if none has arrived.
  std::span<const char> receive();
  void send(std::span<const char> message);
  // Sleeps until a message may have arrived, the latch is set or the time is up.
  void wait(std::chrono::milliseconds time);

 private:
  Result next_result();
  int take_message();
  [[noreturn]] void fail(const PGresult* error);

  std::string server_;
  Socket socket_;
  std::unique_ptr<char, void (*)(void*)> message_{nullptr, PQfreemem};
};

}  // namespace lu::source_pg
