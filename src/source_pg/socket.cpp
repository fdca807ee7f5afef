// A libpq connection whose every wait for the source is on the latch, so that a cancel ends the wait. As in
// postgres_fdw, libpq itself blocks while it looks up a host name or asks a Kerberos or LDAP server.
#include "source_pg/pipeline.hpp"

#include <sys/socket.h>

#include <new>

#include "pg/progress.hpp"

namespace lu::source_pg {
namespace {

constexpr int default_connect_timeout_s = 10;
// libpq can leave the end of a decrypted record unread, and the socket then has nothing to wake us for.
constexpr long encrypted_recheck_ms = 50;

Error cannot_connect(std::string_view server, std::string_view reason) {
  Error error(sqlstate::unable_to_connect, cat("could not connect to server ", in_quotes(server)));
  error.is_unreachable = true;
  return std::move(error)
      .with_detail(trimmed(reason))
      .with_hint("Check that the source is running, and the options of the server and user mapping.");
}

// libpq leaves this option to those who connect asynchronously. Zero or less means no limit.
int connect_timeout_s(const Server& server) {
  const std::string text(server.option("connect_timeout"));
  int seconds = default_connect_timeout_s;
  if (!text.empty() && !parse_int(text.c_str(), &seconds, 0, nullptr)) {
    throw Error(sqlstate::invalid_parameter,
                cat("invalid connect_timeout ", in_quotes(text), " for server ", in_quotes(server.name)))
        .with_hint("Give a whole number of seconds.");
  }
  return seconds;
}

// Where a keyword repeats, libpq takes the last value that is not empty.
PGconn* start_connecting(const Server& server) {
  // These keepalives notice a vanished source in a minute.
  std::vector<const char*> keywords = {"keepalives_idle", "keepalives_interval", "keepalives_count"};
  std::vector<const char*> values = {"30", "10", "3"};
  for (const auto& [keyword, value] : server.options) {
    keywords.push_back(keyword.c_str());
    values.push_back(value.c_str());
  }
  keywords.insert(keywords.end(), {"fallback_application_name", "client_encoding", nullptr});
  values.insert(values.end(), {"lu_population", GetDatabaseEncodingName(), nullptr});
  PGconn* const connection = PQconnectStartParams(keywords.data(), values.data(), 0);
  if (connection == nullptr) {
    throw std::bad_alloc();
  }
  return connection;
}

}  // namespace

Socket::FileSlot::FileSlot() {
  if (!pg::call([]() noexcept { return AcquireExternalFD(); })) {
    throw Error(sqlstate::unable_to_connect, "too many open files to connect to a source")
        .with_hint("Raise the server's max_files_per_process or its limit on open files.");
  }
}

Socket::FileSlot::~FileSlot() { ReleaseExternalFD(); }

Socket::Socket(const Server& server) : connection_(nullptr, PQfinish), events_(nullptr, FreeWaitEventSet) {
  connection_.reset(start_connecting(server));
  PQsetNoticeReceiver(
      get(), [](void*, const PGresult*) {}, nullptr);
  await_connection(server);
  if (PQsetnonblocking(get(), 1) != 0 || PQenterPipelineMode(get()) == 0) {
    throw cannot_connect(server.name, PQerrorMessage(get()));
  }
  if (PQsslInUse(get()) != 0 || PQgssEncInUse(get()) != 0) {
    timeout_ms_ = encrypted_recheck_ms;
  }
  events_.reset(pg::call(pg::compat::create_session_wait_set, 3));
  socket_position_ = pg::call([&]() noexcept {
    AddWaitEventToSet(events_.get(), WL_LATCH_SET, PGINVALID_SOCKET, MyLatch, nullptr);
    if (IsUnderPostmaster) {
      AddWaitEventToSet(events_.get(), WL_EXIT_ON_PM_DEATH, PGINVALID_SOCKET, nullptr, nullptr);
    }
    return AddWaitEventToSet(events_.get(), WL_SOCKET_READABLE, PQsocket(get()), nullptr, nullptr);
  });
}

void Socket::await_connection(const Server& server) const {
  using Clock = std::chrono::steady_clock;
  const int timeout_s = connect_timeout_s(server);
  const auto deadline = Clock::now() + std::chrono::seconds(timeout_s);
  PostgresPollingStatusType status = PGRES_POLLING_WRITING;
  while (status != PGRES_POLLING_OK) {
    // A cancel that came while libpq was blocked goes before libpq's failure, which a caller may tolerate.
    pg::check_for_interrupts();
    if (status == PGRES_POLLING_FAILED || PQstatus(get()) == CONNECTION_BAD) {
      throw cannot_connect(server.name, PQerrorMessage(get()));
    }
    if (timeout_s > 0 && Clock::now() >= deadline) {
      throw cannot_connect(server.name, cat("There was no answer within connect_timeout (", timeout_s, " s)."));
    }
    constexpr long deadline_check_ms = 100;
    const int wanted = status == PGRES_POLLING_READING ? WL_SOCKET_READABLE : WL_SOCKET_WRITEABLE;
    const int happened = pg::call(WaitLatchOrSocket, MyLatch, WL_LATCH_SET | WL_EXIT_ON_PM_DEATH | WL_TIMEOUT | wanted,
                                  PQsocket(get()), deadline_check_ms, PG_WAIT_EXTENSION);
    ResetLatch(MyLatch);
    if ((happened & wanted) != 0) {
      status = PQconnectPoll(get());
    }
  }
}

void Socket::wait(bool to_write, long limit_ms) {
  const bool is_limited = limit_ms >= 0 && (timeout_ms_ < 0 || limit_ms < timeout_ms_);
  const long timeout_ms = pg::progress::before_sleep(is_limited ? limit_ms : timeout_ms_);
  pg::call([&]() noexcept {
    CHECK_FOR_INTERRUPTS();
    ModifyWaitEvent(events_.get(), socket_position_, WL_SOCKET_READABLE | (to_write ? WL_SOCKET_WRITEABLE : 0),
                    nullptr);
    WaitEvent event{};
    WaitEventSetWait(events_.get(), timeout_ms, &event, 1, PG_WAIT_EXTENSION);
    if ((event.events & WL_LATCH_SET) != 0) {
      ResetLatch(MyLatch);
      CHECK_FOR_INTERRUPTS();
    }
  });
}

void Socket::reset_on_close() const {
  const linger at_once{.l_onoff = 1, .l_linger = 0};
  setsockopt(PQsocket(get()), SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
}

}  // namespace lu::source_pg
