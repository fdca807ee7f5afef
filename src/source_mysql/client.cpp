#include "source_mysql/client.hpp"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include "pg/progress.hpp"

namespace lu::source_mysql {
namespace {

constexpr unsigned int default_port = 3306;

std::string converted(std::string_view text, char* (*convert)(const char*, int, int)) {
  if (text.empty()) {
    return {};
  }
  char* const result = pg::call(convert, text.data(), static_cast<int>(text.size()), int{PG_UTF8});
  if (result == text.data()) {
    return std::string(text);
  }
  std::string copy = result;
  pfree(result);
  return copy;
}

// Never null, since the library would then look into the environment.
const char* option_text(const Server& server, std::string_view name, const char* otherwise = "") {
  return server.option(name).empty() ? otherwise : server.option(name).data();
}

// These notice a vanished source in a minute.
void keep_alive([[maybe_unused]] int socket) {
#ifdef TCP_KEEPIDLE
  for (const auto& [option, value] : {std::pair(TCP_KEEPIDLE, 30), {TCP_KEEPINTVL, 10}, {TCP_KEEPCNT, 3}}) {
    setsockopt(socket, IPPROTO_TCP, option, &value, sizeof value);
  }
#endif
}

bool is_connected(int socket) {
  sockaddr_storage peer{};
  socklen_t size = sizeof peer;
  return getpeername(socket, reinterpret_cast<sockaddr*>(&peer), &size) == 0;
}

enum class Greeting : std::uint8_t { incomplete, without_tls, other };

// Leaves it on the socket. After the packet's header and the protocol's number come the server's version with a zero
// byte, a thread's id, 8 random bytes, a filler, and the capabilities. The library reports an error or a hang-up.
Greeting peek_at_greeting(int socket) {
  constexpr size_t protocol_at = 4;
  constexpr size_t version_end_to_tls_flag = 15;
  constexpr size_t max_bytes = 1024;
  std::array<char, max_bytes> buffer{};
  const ssize_t size = recv(socket, buffer.data(), buffer.size(), MSG_PEEK | MSG_DONTWAIT);
  if (size <= 0) {
    return size < 0 && (errno == EAGAIN || errno == EINTR) ? Greeting::incomplete : Greeting::other;
  }
  const std::string_view bytes(buffer.data(), size);
  if (bytes.size() > protocol_at && bytes[protocol_at] == '\xff') {
    return Greeting::other;
  }
  const size_t version_end = bytes.find('\0', protocol_at + 1);
  if (version_end == std::string_view::npos || version_end + version_end_to_tls_flag >= bytes.size()) {
    return Greeting::incomplete;
  }
  const auto flags = static_cast<unsigned char>(bytes[version_end + version_end_to_tls_flag]);
  return (flags & (CLIENT_SSL >> unsigned{BITS_PER_BYTE})) != 0 ? Greeting::other : Greeting::without_tls;
}

}  // namespace

std::string to_utf8(std::string_view text) { return converted(text, pg_server_to_any); }
std::string from_utf8(std::string_view text) { return converted(text, pg_any_to_server); }
bool is_ascii(std::string_view text) {
  return std::ranges::none_of(text, [](char byte) { return IS_HIGHBIT_SET(byte) != 0; });
}

std::string_view ssl_mode(const Server& server) {
  const std::string_view mode = server.option("sslmode");
  const bool has_authority = !server.option("sslrootcert").empty() || !server.option("sslcapath").empty();
  if (mode.empty()) {
    return has_authority ? "verify-ca" : server.option("socket").empty() ? "prefer" : "disable";
  }
  // Anybody can get a certificate from the system's authorities.
  return mode == "verify-ca" && !has_authority ? "verify-full" : mode;
}

Client::Client(const Server& server) : server_(server) {
  if (!AcquireExternalFD()) {
    throw Error(sqlstate::unable_to_connect, "too many open files to connect to a source")
        .with_hint("Raise the server's max_files_per_process or its limit on open files.");
  }
  mysql_ = mysql_init(nullptr);
  if (mysql_ == nullptr || mysql_options(mysql_, MYSQL_OPT_NONBLOCK, nullptr) != 0) {
    mysql_close(mysql_);
    ReleaseExternalFD();
    throw std::bad_alloc();
  }
  set_options();
}

// Closing would otherwise read all the rows that are left.
Client::~Client() {
  if (awaited_ != 0 || result_ != nullptr) {
    hang_up();
  }
  mysql_close(mysql_);
  ReleaseExternalFD();
}

// The library reads an option file only when it is told to.
void Client::set_options() {
  const unsigned int off = 0;
  const bool is_local = !server_.option("socket").empty();
  const unsigned int protocol = is_local ? MYSQL_PROTOCOL_SOCKET : MYSQL_PROTOCOL_TCP;
  const std::string_view mode = ssl_mode(server_);
  mysql_options(mysql_, MYSQL_OPT_PROTOCOL, &protocol);
  mysql_options(mysql_, MYSQL_OPT_LOCAL_INFILE, &off);
  mysql_options(mysql_, MYSQL_SET_CHARSET_NAME, "utf8mb4");
  mysql_optionsv(mysql_, MYSQL_OPT_CONNECT_ATTR_ADD, "program_name", "lu_population");
  // Other methods would log in as the system user, or ask a terminal. Only a known server gets the password as it is.
  const std::string methods = cat("mysql_native_password,caching_sha2_password,sha256_password,client_ed25519,parsec",
                                  is_local || mode.starts_with("verify") ? ",mysql_clear_password" : "");
  mysql_optionsv(mysql_, MARIADB_OPT_RESTRICTED_AUTH, methods.c_str());
  mysql_optionsv(mysql_, MARIADB_OPT_TLS_PASSPHRASE, "");  // OpenSSL would ask a terminal
  use_tls(mode != "disable");
}

// Any one of these options turns it on.
void Client::use_tls(bool is_on) {
  const my_bool enforces = is_on ? 1 : 0;
  const my_bool verifies = is_on && ssl_mode(server_) == "verify-full" ? 1 : 0;
  mysql_options(mysql_, MYSQL_OPT_SSL_ENFORCE, &enforces);
  mysql_options(mysql_, MYSQL_OPT_SSL_VERIFY_SERVER_CERT, &verifies);
  for (const auto& [name, option] : {std::pair("sslrootcert", MYSQL_OPT_SSL_CA),
                                     {"sslcapath", MYSQL_OPT_SSL_CAPATH},
                                     {"sslcert", MYSQL_OPT_SSL_CERT},
                                     {"sslkey", MYSQL_OPT_SSL_KEY},
                                     {"sslcipher", MYSQL_OPT_SSL_CIPHER}}) {
    mysql_options(mysql_, option, is_on ? option_text(server_, name, nullptr) : nullptr);
  }
  awaits_greeting_ = is_on;
}

// Where the source offers no TLS, the library goes on without it, and yet sends the password as if it were encrypted.
// Returns whether the login may go on.
bool Client::check_greeting() {
  constexpr long pause_us = 1000;
  const int socket = mysql_get_socket(mysql_);
  if (!awaits_greeting_ || awaited_ == MYSQL_WAIT_READ || !is_connected(socket)) {
    return true;
  }
  const pg::LocalValue<int> reading(awaited_, MYSQL_WAIT_READ);
  for (Greeting greeting = Greeting::incomplete; Clock::now() < deadline;) {
    if (wait() != 0 && (greeting = peek_at_greeting(socket)) == Greeting::incomplete) {
      pg_usleep(pause_us);
    }
    if (greeting != Greeting::incomplete) {
      awaits_greeting_ = false;
      is_refused_tls_ = greeting == Greeting::without_tls && ssl_mode(server_) != "prefer";
      if (greeting == Greeting::without_tls && !is_refused_tls_) {
        use_tls(false);
      }
      return !is_refused_tls_;
    }
  }
  return false;
}

bool Client::connect() {
  const auto port = static_cast<unsigned int>(strtoul(option_text(server_, "port"), nullptr, 10));
  const char* const socket = option_text(server_, "socket", nullptr);
  const char* const host = socket == nullptr ? option_text(server_, "host", "localhost") : "localhost";
  await(Call::connect,
        mysql_real_connect_start(&connected_, mysql_, host, option_text(server_, "user"),
                                 option_text(server_, "password"), option_text(server_, "dbname", nullptr),
                                 port == 0 ? default_port : port, socket, CLIENT_MULTI_STATEMENTS));
  if (connected_ == nullptr) {
    return false;
  }
  const int descriptor = mysql_get_socket(mysql_);
  if (socket == nullptr) {
    keep_alive(descriptor);
  }
  // The library leaves the socket blocking, and under TLS its non-blocking calls would then block too.
  fcntl(descriptor, F_SETFL, static_cast<unsigned int>(fcntl(descriptor, F_GETFL)) | unsigned{O_NONBLOCK});
  return true;
}

int Client::send_query(const std::string& statements) {
  await(Call::send_query, mysql_send_query_start(&failure_, mysql_, statements.data(), statements.size()));
  return failure_;
}

bool Client::read_query_result() {
  await(Call::read_query_result, mysql_read_query_result_start(&has_failed_, mysql_));
  return has_failed_ != 0;
}

int Client::next_result() {
  await(Call::next_result, mysql_next_result_start(&failure_, mysql_));
  return failure_;
}

void Client::use_result() {
  result_ = mysql_use_result(mysql_);
  if (result_ == nullptr) {
    throw std::bad_alloc();
  }
}

MYSQL_ROW Client::fetch_row() {
  if (const int status = mysql_fetch_row_start(&row_, result_)) {
    await(Call::fetch_row, status);
  }
  if (row_ == nullptr) {
    mysql_free_result(std::exchange(result_, nullptr));
  }
  return row_;
}

bool Client::has_input() const {
  pollfd socket{.fd = mysql_get_socket(mysql_), .events = POLLIN, .revents = 0};
  return socket.fd < 0 || poll(&socket, 1, 0) != 0;
}

// A suspended call owns memory, so it is run to its end, which the closed socket brings about.
void Client::hang_up() noexcept {
  do {
    shutdown(mysql_get_socket(mysql_), SHUT_RDWR);
    awaited_ = awaited_ == 0 ? 0 : resume(call_ == Call::connect ? MYSQL_WAIT_TIMEOUT : awaited_);
  } while (awaited_ != 0);
  mysql_free_result(std::exchange(result_, nullptr));
}

int Client::resume(int events) {
  switch (call_) {
    case Call::connect:
      return mysql_real_connect_cont(&connected_, mysql_, events);
    case Call::send_query:
      return mysql_send_query_cont(&failure_, mysql_, events);
    case Call::read_query_result:
      return mysql_read_query_result_cont(&has_failed_, mysql_, events);
    case Call::next_result:
      return mysql_next_result_cont(&failure_, mysql_, events);
    case Call::fetch_row:
      break;
  }
  return mysql_fetch_row_cont(&row_, result_, events);
}

// Returns the events that have happened, which may be none.
int Client::wait() {
  const int socket = mysql_get_socket(mysql_);
  const bool reads = (awaited_ & MYSQL_WAIT_READ) != 0;
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now()).count();
  const int timeout_ms = deadline == Clock::time_point::max() ? -1 : static_cast<int>(std::max<int64>(left, 0));
  const int event = reads ? MYSQL_WAIT_READ : MYSQL_WAIT_WRITE;
  if (!takes_interrupts) {
    pollfd wanted{.fd = socket, .events = static_cast<short>(reads ? POLLIN : POLLOUT), .revents = 0};
    return poll(&wanted, 1, timeout_ms) > 0 ? event : 0;
  }
  pg::check_for_interrupts();
  if (waiter->use_idle_time()) {
    return reads && !has_input() ? 0 : event;
  }
  const long sleep_ms = pg::progress::before_sleep(timeout_ms);
  const int wanted = reads ? WL_SOCKET_READABLE : WL_SOCKET_WRITEABLE;
  const int happened = pg::call(WaitLatchOrSocket, MyLatch,
                                WL_LATCH_SET | WL_EXIT_ON_PM_DEATH | wanted | (sleep_ms < 0 ? 0 : WL_TIMEOUT), socket,
                                sleep_ms, PG_WAIT_EXTENSION);
  if ((happened & WL_LATCH_SET) != 0) {
    ResetLatch(MyLatch);
    pg::check_for_interrupts();
  }
  return (happened & wanted) != 0 ? event : 0;
}

void Client::await(Call call, int status) {
  call_ = call;
  for (awaited_ = status; awaited_ != 0;) {
    const int events = wait();
    if (events != 0 && (call != Call::connect || check_greeting())) {
      awaited_ = resume(events);
    } else if (events != 0 || Clock::now() >= deadline) {
      hang_up();
    }
  }
}

}  // namespace lu::source_mysql
