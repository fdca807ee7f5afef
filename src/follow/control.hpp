// A follow's own session on the source, which asks its questions and holds the snapshot of each round.
#pragma once

#include "source_pg/connection.hpp"

namespace lu::follow {

// A position in the source's WAL.
using Position = uint64;

// Which transactions a snapshot of the source sees.
class Visibility {
 public:
  explicit Visibility(const std::string& text);  // of txid_current_snapshot()

  [[nodiscard]] bool sees(TransactionId transaction) const;
  [[nodiscard]] bool sees_all_of(const Visibility& other) const;

 private:
  TransactionId first_running_ = 0;
  TransactionId first_unseen_ = 0;
  std::set<TransactionId> running_;
};

// The end of the source's WAL.
struct WalEnd {
  Position position = 0;
  bool is_flushed = false;
};

struct SourceSnapshot {
  std::string name;
  Visibility visibility;
  WalEnd wal_end;  // after it was taken, so every transaction that it sees has committed before that
};

// Makes a session's text exact, and frees it from the timeouts of the source's role and database.
extern const std::string_view session_setup_sql;

// Refuses a source that is not PostgreSQL.
source::Server feed_server(const std::string& name);

// After any exception it is of no further use.
class ControlSession {
 public:
  // Refuses a pooler.
  explicit ControlSession(const source::Server& server);

  [[nodiscard]] const source::Server& server() const { return connection_.server(); }
  [[nodiscard]] int version() { return PQserverVersion(connection_.pipeline().get()); }

  // NULL is empty. The statement is kept prepared.
  std::vector<Names> ask(const std::string& sql, const Names& parameters = {});

  WalEnd find_wal_end();
  void await_flush(WalEnd end);
  // Each of `locked` is `[ONLY] name`.
  SourceSnapshot begin_snapshot(const Names& locked);
  void end_snapshot();
  // After an error elsewhere: ends any snapshot. False if the session is of no further use.
  bool try_to_reset();

 private:
  source_pg::Connection connection_;
  std::map<std::string, std::string> prepared_;  // SQL to name
};

// The feed has only what the source has flushed, and the WAL of an open transaction may lie unflushed for long. This
// commits an empty transaction, which the source's WAL writer flushes soon. It takes another session.
void ask_for_flush(const source::Server& server);

}  // namespace lu::follow
