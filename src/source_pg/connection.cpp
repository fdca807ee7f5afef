// A session on a PostgreSQL source, with the settings that reading needs.
//
// One session is kept between calls for each server and role. Behind a pooler nothing may outlast a transaction, so
// there the settings are made again in each, and no statement is prepared.
#include "source_pg/connection.hpp"

#include "pg/settings.hpp"
#include "source/session_settings.hpp"
#include "source_pg/address.hpp"

namespace lu::source_pg {
namespace {

using Kind = Expect::Kind;

constexpr int oldest_source_version = 120000;
constexpr int first_version_with_transaction_timeout = 170000;
constexpr size_t max_kept_connections = 16;
constexpr size_t max_prepared_statements = 2048;
constexpr size_t max_prepared_bytes = size_t{8} << 20U;
constexpr std::string_view socket_check_interval = "'200ms'";

// For a statement outside BEGIN. A standby refuses a default of SERIALIZABLE, and DEFERRABLE waits for writers.
constexpr const char* plain_isolation = "SET transaction_isolation = 'read committed'";

std::string setting(const char* name) { return pg::call(GetConfigOption, name, false, false); }

using Connections = std::vector<std::unique_ptr<Connection>>;

void close_at_exit(int /*code*/, Datum connections) noexcept {
  auto& kept = *reinterpret_cast<Connections*>(DatumGetPointer(connections));
  for (; !kept.empty(); kept.pop_back()) {
    kept.back()->pipeline().await_suspension();
  }
}

// Least recently used first. Never destroyed, because destructors would run after the server has shut down.
Connections& kept_connections() {
  static auto* const kept = [] {
    auto* const connections = new Connections;
    connections->reserve(max_kept_connections);
    pg::call(on_proc_exit, close_at_exit, PointerGetDatum(connections));
    return connections;
  }();
  return *kept;
}

Connections::iterator find_kept(const Server& server) {
  return std::ranges::find_if(kept_connections(), [&](const auto& connection) {
    return connection->server().oid == server.oid && connection->server().role == server.role;
  });
}

std::unique_ptr<Connection> take_kept(const Server& server) {
  auto& kept = kept_connections();
  const auto found = find_kept(server);
  if (found == kept.end()) {
    return nullptr;
  }
  std::unique_ptr<Connection> connection = std::move(*found);
  kept.erase(found);
  return connection;
}

// `last_sql` may be null.
void keep(std::unique_ptr<Connection> connection, const char* last_sql) {
  if (!connection->pipeline().suspend(last_sql)) {
    return;
  }
  take_kept(connection->server());  // a nested call may have left one
  auto& kept = kept_connections();
  if (kept.size() == max_kept_connections) {
    kept.erase(kept.begin());
  }
  kept.push_back(std::move(connection));
}

// A second try would double the wait for a silent source, and the failed logins.
struct EarlyFailure {
  Server server;
  TimestampTz statement_start;
  Error error;
};
std::optional<EarlyFailure> early_failure;

void throw_early_failure(const Server& server) {
  if (const std::optional<EarlyFailure> failure = std::exchange(early_failure, std::nullopt);
      failure && failure->statement_start == GetCurrentStatementStartTimestamp() && failure->server.oid == server.oid &&
      failure->server.role == server.role && failure->server.options == server.options) {
    throw failure->error;
  }
}

// A prepared statement would keep the value that a constant such as 'today' had at first.
bool may_name_moving_time(std::string sql) {
  std::ranges::transform(sql, sql.begin(), [](char c) { return static_cast<char>(pg_ascii_tolower(c)); });
  return std::ranges::any_of(std::array{"now'", "now$", "today", "tomorrow", "yesterday"},
                             [&](const char* word) { return sql.find(word) != std::string::npos; });
}

}  // namespace

void check_password_use(const Server& server, const PGconn* connection) {
  if (server.password_required && PQconnectionUsedPassword(connection) == 0) {
    throw password_required(server)
        .with_detail("A role that is not a superuser cannot connect if the source does not ask for a password.")
        .with_hint(
            "Change the source's authentication method, or have a superuser set password_required 'false' in the "
            "postgres_fdw user mapping.");
  }
}

Connection::Connection(const Server& server)
    : server_(server), pipeline_(server), session_lock_timeout_ms_(pg::settings::source_lock_timeout_ms) {
  check_password_use(server, pipeline_.get());
  if (PQserverVersion(pipeline_.get()) < oldest_source_version) {
    throw Error(sqlstate::not_supported, cat("server ", in_quotes(server.name), " is too old"))
        .with_hint("A source must run PostgreSQL 12 or later.");
  }
  probe();
  if (!pooled_) {
    configure("SET ");
    pipeline_.run("SET plan_cache_mode = force_generic_plan");
    pipeline_.send();
  }
}

void Connection::probe() {
  pipeline_.run(plain_isolation);
  pipeline_.run("SELECT pg_catalog.pg_backend_pid()", {}, {.kind = Kind::result});
  // Older versions lack the setting, and some systems refuse it.
  pipeline_.run(
      cat("SELECT pg_catalog.set_config('client_connection_check_interval', ", socket_check_interval, ", true)")
          .c_str(),
      {}, {.kind = Kind::outcome});
  pipeline_.send();
  pooled_ = text_at(pipeline_.next(), 0, 0) != std::to_string(PQbackendPID(pipeline_.get()));
  notices_closed_socket_ = PQresultStatus(pipeline_.next().get()) == PGRES_TUPLES_OK;
  pipeline_.await_all();
}

void Connection::configure(std::string_view scope) {
  for (const auto& [name, value] : source::session_settings) {
    pipeline_.run(cat(scope, name, " = ", value).c_str());
  }
  pipeline_.run(cat(scope, "idle_in_transaction_session_timeout = 0").c_str());
  pipeline_.run(cat(scope, "lock_timeout = ", session_lock_timeout_ms_).c_str());
  if (notices_closed_socket_) {
    pipeline_.run(cat(scope, "client_connection_check_interval = ", socket_check_interval).c_str());
  }
  set_calendar(scope);
}

// Dates travel in ISO form, which every date order reads alike.
void Connection::set_calendar(std::string_view scope) {
  time_zone_ = pg_get_timezone_name(session_timezone);
  date_order_ = DateOrder;
  const char* const order = date_order_ == DATEORDER_DMY ? "DMY" : date_order_ == DATEORDER_MDY ? "MDY" : "YMD";
  pipeline_.run(cat(scope, "datestyle = ISO, ", order).c_str());
  pipeline_.run(cat(scope, "timezone = ", sql_literal(time_zone_)).c_str(), {},
                {.context = "passing on this session's TimeZone, which must be one that the server knows"});
}

// None of these is prepared: checking a prepared statement can take the snapshot, and that must follow the locks.
void Connection::begin(int lock_timeout_ms, bool allow_row_security) {
  if (pooled_) {
    // A pooler hands the session on when it sees the last transaction end, whatever was sent behind the COMMIT.
    pipeline_.await_all();
  } else if (date_order_ != DateOrder || time_zone_ != pg_get_timezone_name(session_timezone)) {
    // In a transaction of its own, which no rollback undoes. Nothing may run if it fails.
    pipeline_.run(plain_isolation);
    set_calendar("SET ");
    forget_prepared();  // their constants were read under the old settings
    pipeline_.send();
    pipeline_.await_all();
  }
  pipeline_.run("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY");
  plans_generically_ = !pooled_;
  if (pooled_) {
    configure("SET LOCAL ");
  }
  if (lock_timeout_ms != session_lock_timeout_ms_) {
    pipeline_.run(cat("SET LOCAL lock_timeout = ", lock_timeout_ms).c_str());
  }
  if (allow_row_security) {
    pipeline_.run("SET LOCAL row_security = on");
  }
  if (!has_room_to_prepare()) {
    forget_prepared();
  }
}

void Connection::lift_timeouts() {
  pipeline_.run("SET LOCAL statement_timeout = 0");
  if (PQserverVersion(pipeline_.get()) >= first_version_with_transaction_timeout) {
    pipeline_.run("SET LOCAL transaction_timeout = 0");
  }
}

void Connection::forget_prepared() {
  pipeline_.run("DEALLOCATE ALL");
  prepared_.clear();
  prepared_bytes_ = 0;
}

void Connection::set_search_path(const std::string& search_path) {
  static const std::string sql = "SELECT pg_catalog.set_config('search_path', $1, true)";
  query(sql, {&search_path, 1}, true, {});
}

// Setting the abbreviations reads a file, so that is done only where they differ.
void Connection::prepare_for_user_sql(const std::string& search_path) {
  static const std::string sql = R"(
      SELECT pg_catalog.set_config('search_path', $1, true), pg_catalog.set_config('default_text_search_config', $2, true),
             CASE WHEN pg_catalog.current_setting('timezone_abbreviations') OPERATOR(pg_catalog.<>) $3
                  THEN pg_catalog.set_config('timezone_abbreviations', $3, true) END)";
  const std::array parameters = {search_path, setting("default_text_search_config"), setting("timezone_abbreviations")};
  if (const std::string before = std::exchange(abbreviations_, parameters.back());
      !before.empty() && before != abbreviations_ && !pooled_) {
    forget_prepared();
  }
  query(sql, parameters, true,
        {.context = "passing on this session's default_text_search_config and timezone_abbreviations"});
}

bool Connection::has_room_to_prepare() const {
  return prepared_.size() < max_prepared_statements && prepared_bytes_ < max_prepared_bytes;
}

// If the source refuses the statement, the connection is closed, so the entry cannot outlive it.
const std::string* Connection::prepared_name(const std::string& sql, std::string_view context) {
  if (const auto found = prepared_.find(sql); found != prepared_.end()) {
    return &found->second;
  }
  if (!has_room_to_prepare() || may_name_moving_time(sql)) {
    return nullptr;
  }
  const std::string name = cat("lu_", prepared_.size());
  pipeline_.prepare(name.c_str(), sql, {.context = context});
  prepared_bytes_ += sql.size();
  return &prepared_.emplace(sql, name).first->second;
}

void Connection::query(const std::string& sql, std::span<const std::string> parameters, bool reusable, Expect expect) {
  const std::string* const name = reusable && !pooled_ ? prepared_name(sql, expect.context) : nullptr;
  const bool generic = name != nullptr;
  if (generic != plans_generically_ && !parameters.empty()) {
    pipeline_.run(generic ? "SET LOCAL plan_cache_mode = force_generic_plan" : "SET LOCAL plan_cache_mode = auto");
    plans_generically_ = generic;
  }
  if (generic) {
    pipeline_.run_prepared(name->c_str(), parameters, expect);
  } else {
    pipeline_.run(sql.c_str(), parameters, expect);
  }
}

void test_connection(const Server& server) {
  take_kept(server);
  Connection(server).pipeline().await_all();
}

Lease::Lease(const Server& server) : connection_(take_kept(server)) {
  if (connection_ != nullptr && connection_->server().options == server.options &&
      connection_->pipeline().resume(server.name)) {
    check_password_use(server, connection_->pipeline().get());
    return;
  }
  connection_.reset();
  throw_early_failure(server);
  connection_ = std::make_unique<Connection>(server);
}

void Lease::queue_commit() {
  connection_->pipeline().run("COMMIT");
  has_committed_ = true;
}

Lease::~Lease() {
  if (connection_->pipeline().is_unused()) {
    keep(std::move(connection_), nullptr);
  } else if (connection_->pipeline().is_sound()) {
    keep(std::move(connection_), has_committed_ ? nullptr : "COMMIT");
  }
}

// Behind a pooler, the next transaction may get another session, so it would gain nothing.
void connect_early(const Server& server, const std::function<void(Connection&)>& queue) {
  if (find_kept(server) != kept_connections().end()) {
    return;
  }
  try {
    auto connection = std::make_unique<Connection>(server);
    const bool is_pooled = connection->is_pooled();
    if (!is_pooled) {
      connection->begin(pg::settings::source_lock_timeout_ms, false);
      queue(*connection);
    }
    keep(std::move(connection), is_pooled ? nullptr : "COMMIT");
  } catch (const Error& error) {
    early_failure = {server, GetCurrentStatementStartTimestamp(), error};
  }
}

}  // namespace lu::source_pg
