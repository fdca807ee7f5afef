// Talking to a PostgreSQL server through libpq, without ever blocking.
#pragma once

#include "source_pg/postgres_source.hpp"

namespace lu::source_pg {

// In socket.cpp.

class Socket {
 public:
  // Connects.
  explicit Socket(const Server& server);

  [[nodiscard]] PGconn* get() const { return connection_.get(); }

  // Sleeps until there may be something to read, or room to write if that is wanted, or the latch is set, or a
  // limit that is not negative has passed.
  void wait(bool to_write, long limit_ms = -1);

  // Makes the close a reset, which reaches the source even behind data that it has not read.
  void reset_on_close() const;

 private:
  // The server's count of open files has to include ours.
  struct FileSlot : NonCopyable {
    FileSlot();
    ~FileSlot();
  };

  void await_connection(const Server& server) const;

  FileSlot slot_;
  std::unique_ptr<PGconn, void (*)(PGconn*)> connection_;
  std::unique_ptr<WaitEventSet, void (*)(WaitEventSet*)> events_;  // kept, since making one takes five system calls
  int socket_position_ = 0;
  long timeout_ms_ = -1;
};

// In connection.cpp.

void check_password_use(const Server& server, const PGconn* connection);

// In pipeline.cpp.

struct ClearResult {
  void operator()(PGresult* result) const { PQclear(result); }
};
using Result = std::unique_ptr<PGresult, ClearResult>;

inline std::string_view text_at(const Result& result, int row, int column) {
  return PQgetvalue(result.get(), row, column);
}

// The error that the source sent, with all its fields.
Error remote_error(const PGresult* result);
Error connection_lost(std::string_view server, std::string_view reason);

// What is to become of a command's answer.
struct Expect {
  enum class Kind : std::uint8_t {
    success,  // it is only checked
    locks,    // the same, and a missing privilege means that the tables have changed
    result,   // next() returns it, with text values
    rows,     // next() returns it in pieces, with binary values, and last a PGRES_TUPLES_OK
    outcome,  // next() returns it even if it is an error. The source then skips all up to the next send().
    end_of_flight,
  };
  Kind kind = Kind::success;
  std::string_view context = {};  // for an error; must stay valid until the answer has been read
  int rows_per_piece = 1;
};

// After any exception it is of no further use: is_sound() stays false.
class Pipeline : NonCopyable {
 public:
  explicit Pipeline(const Server& server) : server_(server.name), socket_(server) {}
  ~Pipeline();

  // These only queue.
  void run(const char* sql, std::span<const std::string> parameters = {}, Expect expect = {});
  void prepare(const char* name, const std::string& sql, Expect expect);
  void run_prepared(const char* name, std::span<const std::string> parameters, Expect expect);
  // Parses a query without running it. next() returns its columns and parameters.
  void describe(const std::string& sql, std::string_view context);

  // Ends a flight and sends it, without waiting.
  void send();
  // Has the source send what it has so far, instead of waiting for its buffer to fill.
  void ask_for_answers();

  // The next answer that was asked for, or null after the last. Throws the source's errors.
  Result next(source::Waiter& waiter = source::only_waiting);
  void await_all(source::Waiter& waiter = source::only_waiting);

  // Reads with COPY, which cannot travel with other commands, so every earlier answer must have been read. It returns
  // only when the source has confirmed the number of rows.
  void copy_rows(const Statement& statement, source::RowSink& sink);

  // Throws a source's error as next() would have.
  [[noreturn]] void fail(const PGresult* error, const Expect& expect);
  [[noreturn]] void fail_as_stale(Error cause, std::string_view context);

  // Whether nothing has failed and every answer has been read.
  [[nodiscard]] bool is_sound() const { return !failed_ && expected_.empty(); }
  // Whether nothing has failed, and nothing has been queued since it was suspended.
  [[nodiscard]] bool is_unused() const { return !failed_ && answers_until_proven_ == expected_.size() + 1; }
  [[nodiscard]] bool has_unsent() const { return has_unsent_; }

  // Sends a last command, if any, whose answer is left for the next user. False if that did not work.
  bool suspend(const char* sql) noexcept;
  // For the next user. False if the source has closed the connection. Until it answers something new, every failure
  // is marked Retry::stale_source.
  bool resume(const std::string& server);
  // For a process that exits: waits a moment for that answer, or else the source would log a lost connection.
  void await_suspension() noexcept;

  [[nodiscard]] PGconn* get() const { return socket_.get(); }

 private:
  const char* const* pointers(std::span<const std::string> parameters);
  void queued(int status, Expect expect);
  void flush();
  void await_result(source::Waiter& waiter);
  [[nodiscard]] bool is_acceptable(const PGresult* result, Expect::Kind kind) const;
  void pass_answer();
  Result await_status(ExecStatusType wanted, source::Waiter& waiter);
  void receive_copy_data(source::Waiter& waiter, const std::function<void(std::span<char>)>& receive);
  [[noreturn]] void fail_in_libpq();

  std::string server_;
  Socket socket_;
  std::deque<Expect> expected_;
  std::vector<const char*> pointers_;
  size_t answers_until_proven_ = 0;
  bool in_pieces_ = false;  // libpq has been told how to return the first expected answer
  bool just_sent_ = false;
  bool has_unsent_ = false;
  bool suspended_ = false;
  bool failed_ = false;
};

}  // namespace lu::source_pg
