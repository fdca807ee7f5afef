// A libpq connection whose every wait for the source is on the latch, so that a cancel ends the wait. As in
// postgres_fdw, libpq itself blocks while it looks up a host name or asks a Kerberos or LDAP server.
#pragma once

#include <libpq-fe.h>

#include "source_pg/postgres_source.hpp"

struct WaitEventSet;

namespace lu::source_pg {

class Socket {
 public:
  // Connects.
  explicit Socket(const Server& server);

  [[nodiscard]] PGconn* get() const { return connection_.get(); }

  // Sleeps until there may be something to read, or room to write if that is wanted, or the latch is set.
  void wait(bool to_write);

  // Makes the close a reset, which reaches the source even behind data that it has not read.
  void reset_on_close() const;

 private:
  // The server's count of open files has to include ours.
  struct FileSlot {
    FileSlot();
    ~FileSlot();
    FileSlot(const FileSlot&) = delete;
    FileSlot& operator=(const FileSlot&) = delete;
  };

  void await_connection(const Server& server) const;

  FileSlot slot_;
  std::unique_ptr<PGconn, void (*)(PGconn*)> connection_;
  std::unique_ptr<WaitEventSet, void (*)(WaitEventSet*)> events_;  // kept, since making one takes five system calls
  int socket_position_ = 0;
  long timeout_ms_ = -1;
};

}  // namespace lu::source_pg
