// A handle of Connector/C: its options, its login, and the waits of its non-blocking calls.
//
// The library itself blocks only while it looks up a host name, and while it logs in over TLS.
#pragma once

#include "source/source.hpp"

// The header declares three functions that the library does not export, under names that the server has too.
#define list_delete mariadb_list_delete
#define list_free mariadb_list_free
#define list_length mariadb_list_length
#include <mysql.h>
#undef list_delete
#undef list_free
#undef list_length

namespace lu::source_mysql {

using source::Server;

// Between this database's encoding and the UTF-8 of every connection.
std::string to_utf8(std::string_view text);
std::string from_utf8(std::string_view text);
bool is_ascii(std::string_view text);

class Client : NonCopyable {
 public:
  using Clock = std::chrono::steady_clock;

  // Its options are in UTF-8.
  explicit Client(const Server& server);
  ~Client();

  // Each of these makes the call of its name, and returns what that does.
  bool connect();
  int send_query(const std::string& statements);
  bool read_query_result();
  int next_result();
  MYSQL_ROW fetch_row();

  // Starts to stream the rows of the answer that has been read, until fetch_row() returns null.
  void use_result();
  [[nodiscard]] MYSQL_RES* result() const { return result_; }
  [[nodiscard]] MYSQL* get() const { return mysql_; }
  [[nodiscard]] bool has_input() const;
  // Whether connect() has failed because the source does not offer the TLS that it needs.
  [[nodiscard]] bool is_refused_tls() const { return is_refused_tls_; }
  // Ends a call that is waiting, and all later ones.
  void hang_up() noexcept;

  source::Waiter* waiter = &source::only_waiting;
  Clock::time_point deadline = Clock::time_point::max();  // at which it hangs up
  bool takes_interrupts = true;  // otherwise it needs a deadline, and may be used while the process exits

 private:
  enum class Call : std::uint8_t { connect, send_query, read_query_result, next_result, fetch_row };

  void set_options();
  void use_tls(bool is_on);
  bool check_greeting();
  int resume(int events);
  int wait();
  void await(Call call, int status);

  const Server& server_;
  MYSQL* mysql_ = nullptr;
  MYSQL_RES* result_ = nullptr;
  Call call_ = Call::connect;
  int awaited_ = 0;  // the events for which that call is suspended
  bool awaits_greeting_ = false;
  bool is_refused_tls_ = false;
  // Where the calls leave their results.
  MYSQL* connected_ = nullptr;
  MYSQL_ROW row_ = nullptr;
  int failure_ = 0;
  my_bool has_failed_ = 0;
};

// The server's sslmode, or else the one that its other options imply.
std::string_view ssl_mode(const Server& server);

}  // namespace lu::source_mysql
