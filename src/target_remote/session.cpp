#include "target_remote/session.hpp"

#include "pg/settings.hpp"

namespace lu::target_remote {
namespace {

using source_pg::Expect;

// Work that starts before all has been sent would only delay the server.
class BusyWaiter final : public source::Waiter {
 public:
  BusyWaiter(const source_pg::Pipeline& pipeline, std::function<void()> work)
      : pipeline_(pipeline), work_(std::move(work)) {}

  bool use_idle_time() override {
    if (!work_ || pipeline_.has_unsent()) {
      return false;
    }
    std::exchange(work_, nullptr)();
    return true;
  }

 private:
  const source_pg::Pipeline& pipeline_;
  std::function<void()> work_;
};

// Sends what has been queued, and waits for all of its results.
Results round_trip(source_pg::Connection& connection, const std::function<void()>& meanwhile = {}) {
  connection.pipeline().send();
  BusyWaiter waiter(connection.pipeline(), meanwhile);
  Results results;
  while (source_pg::Result result = connection.pipeline().next(waiter)) {
    results.push_back(std::move(result));
  }
  waiter.use_idle_time();  // if the answer came before there was any
  return results;
}

}  // namespace

// The lease would commit. It closes a connection that still awaits an answer instead.
Session::~Session() {
  if (has_written_ && lease_ && (*lease_)->pipeline().is_sound()) {
    (*lease_)->pipeline().suspend("ROLLBACK");
  }
}

void Session::write(const std::vector<Command>& commands) {
  has_written_ = true;
  send(commands, false);
}

void Session::commit(const std::vector<Command>& commands, const std::function<void()>& meanwhile) {
  send(commands, true, meanwhile);
  has_written_ = false;
}

// Every round trip leaves a transaction open, empty or failed, since the lease ends with a COMMIT.
source_pg::Connection& Session::begin() {
  if (lease_ && (*lease_)->pipeline().is_sound()) {
    (*lease_)->pipeline().run("ROLLBACK");
    (*lease_)->pipeline().send();
  } else {
    lease_.emplace(server_);
  }
  (*lease_)->begin(pg::settings::source_lock_timeout_ms, false);
  return **lease_;
}

Results Session::read(const std::function<void(source_pg::Connection&)>& queue) {
  Results results;
  pg::with_retries({Retry::stale_source}, [&](Retry) {
    source_pg::Connection& connection = begin();
    connection.set_search_path("pg_catalog, pg_temp");
    queue(connection);
    connection.pipeline().run("COMMIT AND CHAIN");
    results = round_trip(connection);
    return pg::Outcome::keep;
  });
  return results;
}

std::string Session::identity() {
  const Results results = read([](source_pg::Connection& connection) {
    connection.query(cat("SELECT ", identity_sql), {}, true, {.kind = Expect::Kind::result});
  });
  return std::string(text_at(results.front(), 0, 0));
}

Results Session::send(const std::vector<Command>& commands, bool commits, const std::function<void()>& meanwhile) {
  constexpr Expect outcome{.kind = Expect::Kind::outcome};
  std::optional<Start> start = std::exchange(start_, std::nullopt);
  Assert(!(start && commits));  // the identity is checked before anything is written
  source_pg::Connection& connection = start ? begin() : **lease_;
  if (start) {
    connection.pipeline().run("SET TRANSACTION ISOLATION LEVEL READ COMMITTED, READ WRITE");
    // In another database it divides by zero, which keeps the commands behind it from locking anything there.
    const std::string identity = start->settings.parameter(start->identity, "text");
    connection.query(cat("SELECT 1 OPERATOR(pg_catalog./) (", identity_sql, " OPERATOR(pg_catalog.=) ", identity,
                         ")::integer, ", start->settings.sql),
                     start->settings.parameters, false, outcome);
  }
  for (const Command& command : commands) {
    connection.query(command.sql, command.parameters, false, outcome);
    bytes_ += command.bytes();
  }
  if (commits) {
    connection.pipeline().run("COMMIT AND CHAIN", {}, outcome);
  }
  Results results = round_trip(connection, meanwhile);
  for (const source_pg::Result& result : results) {
    bytes_ += PQresultMemorySize(result.get());
  }
  const auto has_failed = [](const source_pg::Result& result) {
    return PQresultStatus(result.get()) == PGRES_FATAL_ERROR;
  };
  if (const auto failed = std::ranges::find_if(results, has_failed); failed != results.end()) {
    constexpr std::string_view division_by_zero = "22012";
    if (start && failed == results.begin() && source_pg::remote_error(failed->get()).sqlstate == division_by_zero) {
      throw Error(sqlstate::wrong_state,
                  cat("environment ", in_quotes(start->environment), " has just become another database"))
          .with_hint("Check where its server leads, and run the task again.");
    }
    throw source_pg::remote_error(failed->get());
  }
  if (start) {
    results.erase(results.begin());
  }
  return results;
}

std::string column_list(std::string_view alias, const Names& columns) {
  return join(columns, ", ",
              [&](const std::string& name) { return cat(alias, alias.empty() ? "" : ".", sql_name(name)); });
}

}  // namespace lu::target_remote
