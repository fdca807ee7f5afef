#include "source_mysql/connection.hpp"

#include <errmsg.h>
#include <mysqld_error.h>

namespace lu::source_mysql {
namespace {

constexpr int default_connect_timeout_s = 10;
constexpr std::chrono::milliseconds time_to_stop_statement{500};
constexpr size_t max_kept_connections = 16;

// Whatever the server's defaults or its init_connect have set. Rows may wait for as long as an index build takes here.
// MariaDB would turn a long list of keys into a join that may use no index.
constexpr const char* session_settings =
    "SET NAMES utf8mb4; SET SESSION time_zone = '+00:00', sql_mode = '', autocommit = 1, sql_auto_is_null = 0, "
    "sql_select_limit = 18446744073709551615, sql_big_selects = 1, net_write_timeout = 86400, wait_timeout = 86400 "
    "/*M!100318 , in_predicate_conversion_threshold = 0 */; "
    "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY";
constexpr const char* server_identity = "HEX(CONCAT(@@hostname, ':', @@port, ':', @@server_id))";

// Never destroyed, since the server may call us until it has exited.
struct Connections {
  std::set<Connection*> open;
  std::deque<std::unique_ptr<Connection>> kept;
};

void stop_statements_at_exit(int /*code*/, Datum connections) noexcept {
  auto& all = *reinterpret_cast<Connections*>(DatumGetPointer(connections));
  std::ranges::for_each(all.open, &Connection::stop_statement);
  all.kept.clear();  // the source counts a connection that ends without a word as aborted
}

Connections& connections() {
  static auto* const all = [] {
    auto* const made = new Connections;
    pg::call(on_proc_exit, stop_statements_at_exit, PointerGetDatum(made));
    return made;
  }();
  return *all;
}

Server with_utf8_options(Server server) {
  for (auto& [name, value] : server.options) {
    value = name == "user" || name == "password" || name == "dbname" ? to_utf8(value) : value;
  }
  return server;
}

// A message may quote bytes that this database has no characters for.
std::string error_text(MYSQL* mysql) {
  std::string message = mysql_error(mysql);
  if (GetDatabaseEncoding() != PG_UTF8 || !pg_verifymbstr(message.data(), static_cast<int>(message.size()), true)) {
    std::ranges::replace_if(
        message, [](char byte) { return IS_HIGHBIT_SET(byte) != 0; }, '?');
  }
  return message;
}

Error cannot_connect(const Server& server, std::string reason) {
  Error error(sqlstate::unable_to_connect, cat("could not connect to server ", in_quotes(server.name)));
  error.is_unreachable = true;
  return std::move(error)
      .with_detail(std::move(reason))
      .with_hint("Check that the source is running, and the options of the server and user mapping.");
}

// As with postgres_fdw, such a role would otherwise borrow the rights of the server's own system user.
void check_may_log_in(const Server& server) {
  if (server.password_required && (server.option("password").empty() || !server.option("socket").empty())) {
    throw Error(sqlstate::password_required,
                cat(server.option("socket").empty() ? "a password is" : "TCP and a password are",
                    " required for server ", in_quotes(server.name)))
        .with_detail("A role that is not a superuser must connect by TCP, and give a password in its user mapping.")
        .with_hint("Give a host and a password to lu.add_source.");
  }
  if (server.option("user").empty()) {
    throw cannot_connect(server, "The user mapping names no user.");
  }
}

// MySQL gives most errors one of two states, and its 22 and 23 may quote a value just as PostgreSQL's do.
std::string_view state_of(unsigned int code) {
  constexpr unsigned int mysql_query_timeout = 3024;
  switch (code) {
    case ER_TABLEACCESS_DENIED_ERROR:
    case ER_COLUMNACCESS_DENIED_ERROR:
    case ER_DBACCESS_DENIED_ERROR:
    case ER_SPECIFIC_ACCESS_DENIED_ERROR:
    case ER_PROCACCESS_DENIED_ERROR:
      return sqlstate::insufficient_privilege;
    case ER_NO_SUCH_TABLE:
    case ER_BAD_DB_ERROR:
      return sqlstate::undefined_table;
    case ER_BAD_FIELD_ERROR:
      return sqlstate::undefined_column;
    case ER_SP_DOES_NOT_EXIST:
      return sqlstate::undefined_function;
    case ER_PARSE_ERROR:
      return sqlstate::syntax_error;
    case ER_LOCK_WAIT_TIMEOUT:
      return sqlstate::lock_not_available;
    case ER_TABLE_DEF_CHANGED:
    case ER_LOCK_DEADLOCK:
      return sqlstate::serialization_failure;
    case ER_QUERY_INTERRUPTED:
    case ER_STATEMENT_TIMEOUT:
    case mysql_query_timeout:
      return "57000";
    case CR_SERVER_GONE_ERROR:
    case CR_SERVER_LOST:
    case CR_SERVER_LOST_EXTENDED:
    case CR_SSL_CONNECTION_ERROR:
    case ER_CONNECTION_KILLED:
    case ER_SERVER_SHUTDOWN:
      return sqlstate::connection_failure;
    case CR_NET_PACKET_TOO_LARGE:
    case ER_NET_PACKET_TOO_LARGE:
      return sqlstate::limit_exceeded;
    default:
      return {};
  }
}

}  // namespace

std::string bytes_literal(std::string_view bytes) {
  std::string digits(2 * bytes.size(), '0');
  hex_encode(bytes.data(), bytes.size(), digits.data());
  return cat("X'", digits, "'");
}

std::string literal(std::string_view text) {
  return text.find_first_of("\\'") == std::string_view::npos ? cat('\'', text, '\'')
                                                             : cat("_utf8mb4 ", bytes_literal(to_utf8(text)));
}

std::string quoted_name(std::string_view name) {
  std::string text = "`";
  for (const char letter : name) {
    text.append(letter == '`' ? 2 : 1, letter);
  }
  return text + '`';
}

Connection::Connection(const Server& server) : server_(server), in_utf8_(with_utf8_options(server)), client_(in_utf8_) {
  log_in();
  Names statements{session_settings, cat("SELECT @@max_allowed_packet, CONNECTION_ID(), ", server_identity)};
  if (const std::string_view own = server_.option("init_command"); !own.empty()) {
    ask_all({std::string(own)});
  }
  const TextRow session = ask_all(statements).at(0).at(0);
  client_.deadline = Client::Clock::time_point::max();
  max_packet_bytes_ = std::stoull(session.at(0).value_or("0"));
  // Behind a load balancer, the next connection may reach another server, where that number is somebody else's.
  kill_statement_ = cat("SET @lu = IF(", server_identity, " = ", literal(session.at(2).value_or("")), ", 'KILL QUERY ",
                        std::stoull(session.at(1).value_or("0")), "', 'DO 0'); PREPARE lu FROM @lu; EXECUTE lu");
  connections().open.insert(this);
}

Connection::~Connection() {
  stop_statement();
  connections().open.erase(this);
}

void Connection::log_in() {
  check_may_log_in(server_);
  const std::string timeout(server_.option("connect_timeout"));
  const int timeout_s = timeout.empty() ? default_connect_timeout_s : std::stoi(timeout);
  if (timeout_s > 0) {
    client_.deadline = Client::Clock::now() + std::chrono::seconds(timeout_s);
  }
  const bool has_logged_in = client_.connect();
  // A cancel that came while the library was blocked goes before its failure, which a caller may tolerate.
  pg::check_for_interrupts();
  if (!has_logged_in && !client_.is_refused_tls()) {
    throw cannot_connect(server_, Client::Clock::now() < client_.deadline
                                      ? error_text(client_.get())
                                      : cat("There was no answer within connect_timeout (", timeout_s, " s)."));
  }
  const std::string_view mode = ssl_mode(server_);
  if (!has_logged_in || (mode != "disable" && mode != "prefer" && mysql_get_ssl_cipher(client_.get()) == nullptr)) {
    throw cannot_connect(server_, cat("The source does not offer TLS, which sslmode ", mode, " needs."));
  }
}

bool Connection::leads_to(const Server& server) const {
  return std::tie(server.oid, server.name, server.role, server.password_required, server.options) ==
         std::tie(server_.oid, server_.name, server_.role, server_.password_required, server_.options);
}

void Connection::fail() {
  state_ = State::failed;
  const unsigned int code = mysql_errno(client_.get());
  const std::string_view own_state = mysql_sqlstate(client_.get());
  std::string_view state = state_of(code);
  if (state.empty()) {
    state = own_state.starts_with("08")   ? sqlstate::connection_failure
            : own_state.starts_with("42") ? "42000"
                                          : "22000";
  }
  Error error(state, error_text(client_.get()));
  error.detail = cat("The source's error number is ", code, ".");
  error.is_unreachable = state == sqlstate::connection_failure;
  if (error.is_unreachable) {
    error.detail = std::exchange(error.message, cat("lost the connection to server ", in_quotes(server_.name)));
  }
  if ((error.is_unreachable && may_be_stale_) || code == ER_TABLE_DEF_CHANGED) {
    error.retry = Retry::stale_source;
  }
  throw std::move(error);
}

void Connection::send(const std::string& statements, source::Waiter& waiter) {
  const std::string sent = to_utf8(statements);
  client_.waiter = &waiter;
  state_ = State::sent;
  ++source::round_trips;
  if (client_.send_query(sent) != 0) {
    fail();
  }
}

bool Connection::next_result() {
  do {
    if (state_ == State::answering && mysql_more_results(client_.get()) == 0) {
      state_ = State::ready;
      client_.waiter = &source::only_waiting;
      return false;
    }
    if (std::exchange(state_, State::answering) == State::sent ? client_.read_query_result()
                                                               : client_.next_result() != 0) {
      fail();
    }
    may_be_stale_ = false;
  } while (mysql_field_count(client_.get()) == 0);
  client_.use_result();
  return true;
}

bool Connection::next_row() {
  values_ = client_.fetch_row();
  if (values_ != nullptr) {
    lengths_ = mysql_fetch_lengths(client_.result());
  } else if (mysql_errno(client_.get()) != 0) {
    fail();
  }
  return values_ != nullptr;
}

std::span<const MYSQL_FIELD> Connection::fields() const {
  return {mysql_fetch_fields(client_.result()), mysql_num_fields(client_.result())};
}

TextRows Connection::all_rows() {
  TextRows rows;
  for (const size_t width = fields().size(); next_row();) {
    pg::check_for_interrupts();
    TextRow& row = rows.emplace_back(width);
    for (size_t i = 0; i < width; ++i) {
      if (values_[i] != nullptr) {
        row[i] = from_utf8({values_[i], lengths_[i]});
      }
    }
  }
  return rows;
}

std::vector<TextRows> Connection::ask_all(const Names& statements) {
  std::vector<TextRows> results;
  for (send(join(statements, "; ")); next_result();) {
    results.push_back(all_rows());
  }
  return results;
}

bool Connection::put_aside() noexcept {
  static const std::string rollback = "ROLLBACK AND NO CHAIN NO RELEASE";
  if (state_ != State::ready) {
    return false;
  }
  const pg::LocalFlag undisturbed(client_.takes_interrupts, false);
  const pg::LocalValue<Client::Clock::time_point> at_once(client_.deadline, Client::Clock::now());
  state_ = State::rolling_back;
  return client_.send_query(rollback) == 0;
}

bool Connection::take_up() {
  may_be_stale_ = true;
  if (client_.read_query_result() || client_.has_input()) {
    return false;
  }
  state_ = State::ready;
  return true;
}

void Connection::stop_statement() noexcept {
  if (const State state = std::exchange(state_, State::failed); state != State::sent && state != State::answering) {
    return;
  }
  client_.hang_up();
  try {
    Client other(in_utf8_);
    other.takes_interrupts = false;
    other.deadline = Client::Clock::now() + time_to_stop_statement;
    if (!kill_statement_.empty() && other.connect() && other.send_query(kill_statement_) == 0 &&
        !other.read_query_result()) {
      while (other.next_result() == 0) {
      }
    }
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the source then ends it when it sends rows
  }
}

Lease::Lease(const Server& server) {
  auto& kept = connections().kept;
  while (connection_ == nullptr) {
    const auto found = std::ranges::find_if(kept, [&](const auto& one) { return one->leads_to(server); });
    if (found == kept.end()) {
      connection_ = std::make_unique<Connection>(server);
      return;
    }
    connection_ = std::move(*found);
    kept.erase(found);
    if (!connection_->take_up()) {
      connection_.reset();
    }
  }
}

Lease::~Lease() {
  auto& kept = connections().kept;
  if (connection_->put_aside()) {
    kept.push_front(std::move(connection_));
    kept.resize(std::min(kept.size(), max_kept_connections));
  }
}

void close_kept_connections(const Server& server) {
  std::erase_if(connections().kept, [&](const auto& one) { return one->server_oid() == server.oid; });
}

}  // namespace lu::source_mysql
