// A connection to MySQL or MariaDB. Every wait is on the latch, so a cancel ends it, and the statement at the source
// too.
//
// Its session is read-only, and has utf8mb4, the time zone +00:00 and an empty sql_mode.
#pragma once

#include "source_mysql/client.hpp"

namespace lu::source_mysql {

// As SQL that means the same in any sql_mode. Like all statements, they are in this database's encoding.
std::string literal(std::string_view text);
std::string bytes_literal(std::string_view bytes);
std::string quoted_name(std::string_view name);

// Small results as text, in this database's encoding.
using TextRow = std::vector<std::optional<std::string>>;
using TextRows = std::vector<TextRow>;

class Connection : NonCopyable {
 public:
  // Takes the options of source/mysql_options, and also sslcapath, sslcipher and init_command.
  explicit Connection(const Server& server);
  ~Connection();

  // Runs statements in one round trip, and returns the rows of each that has a result.
  std::vector<TextRows> ask_all(const Names& statements);
  TextRows ask(const std::string& statement) { return std::move(ask_all({statement}).at(0)); }

  // For results of any size: send() takes statements with semicolons between them. Then each next_result() that
  // returns true is followed by next_row() until that returns false. The waiter must live as long.
  void send(const std::string& statements, source::Waiter& waiter = source::only_waiting);
  // Skips the statements that have no result.
  bool next_result();
  bool next_row();
  TextRows all_rows();
  [[nodiscard]] std::span<const MYSQL_FIELD> fields() const;
  // Of the current row. Text is UTF-8, a zero byte follows each value, and NULL is a null pointer.
  [[nodiscard]] const char* const* values() const { return values_; }
  [[nodiscard]] const unsigned long* lengths() const { return lengths_; }

  [[nodiscard]] bool is_mariadb() const { return mariadb_connection(client_.get()) != 0; }
  [[nodiscard]] size_t max_packet_bytes() const { return max_packet_bytes_; }
  [[nodiscard]] bool leads_to(const Server& server) const;
  [[nodiscard]] Oid server_oid() const { return server_.oid; }

  // Rolls back without waiting for the answer. False if the connection is of no further use.
  bool put_aside() noexcept;
  // Takes that answer. False if the source has hung up meanwhile.
  bool take_up();
  // Has the source end a statement that is still running, which it would notice only when it next sends rows.
  void stop_statement() noexcept;

 private:
  enum class State : std::uint8_t { ready, sent, answering, rolling_back, failed };

  void log_in();
  [[noreturn]] void fail();

  Server server_;
  Server in_utf8_;
  Client client_;
  State state_ = State::failed;
  char** values_ = nullptr;
  unsigned long* lengths_ = nullptr;
  size_t max_packet_bytes_ = 0;
  std::string kill_statement_;
  bool may_be_stale_ = false;  // was kept, and has not answered since
};

// A connection that the session has kept, or else a new one. It is kept again unless it has failed or is busy.
class Lease : NonCopyable {
 public:
  explicit Lease(const Server& server);
  ~Lease();

  Connection& operator*() const { return *connection_; }
  Connection* operator->() const { return connection_.get(); }

 private:
  std::unique_ptr<Connection> connection_;
};

void close_kept_connections(const Server& server);

}  // namespace lu::source_mysql
